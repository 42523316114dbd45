find_package(nlohmann_json REQUIRED)

deepwood_layer(api
  BELOW deepwood_engine deepwood_import deepwood_query deepwood_rows
  USES nlohmann_json::nlohmann_json)

# libdeepwood, which exports the C API and nothing else.
add_library(deepwood_shared SHARED $<TARGET_OBJECTS:deepwood_api>)
target_link_libraries(deepwood_shared PRIVATE deepwood_api)
target_include_directories(deepwood_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_options(deepwood_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(deepwood_shared PROPERTIES
  OUTPUT_NAME deepwood
  EXPORT_NAME deepwood
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  PUBLIC_HEADER "${CMAKE_CURRENT_SOURCE_DIR}/deepwood.h;${CMAKE_CURRENT_SOURCE_DIR}/deepwood.hpp")
