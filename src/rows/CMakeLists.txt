find_package(FastFloat REQUIRED)
find_package(ZLIB REQUIRED)
find_path(RAPIDJSON_HEADERS rapidjson/reader.h REQUIRED)

deepwood_layer(rows
  FOLDERS files
  BELOW deepwood_layout deepwood_io
  USES FastFloat::fast_float ZLIB::ZLIB)
target_include_directories(deepwood_rows SYSTEM PRIVATE ${RAPIDJSON_HEADERS})
