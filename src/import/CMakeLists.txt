find_package(ZLIB REQUIRED)
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
# RapidJSON's own package file differs from one distribution to the next.
find_path(RAPIDJSON_HEADERS rapidjson/reader.h REQUIRED)
find_path(PROTOZERO_HEADERS protozero/varint.hpp REQUIRED)

deepwood_layer(import
  FOLDERS xgboost lightgbm catboost onnx treelite compose
  BELOW deepwood_layout deepwood_rows
  USES ZLIB::ZLIB FastFloat::fast_float nlohmann_json::nlohmann_json)
target_include_directories(deepwood_import SYSTEM PRIVATE ${RAPIDJSON_HEADERS} ${PROTOZERO_HEADERS})
