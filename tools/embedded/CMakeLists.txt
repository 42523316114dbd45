# The predict-only build: one static library, and the program. It links only the C and C++ runtimes.
set(root ${PROJECT_SOURCE_DIR})

set(folders io/base io index layout/model layout/format layout/read accel accel/cpu
  src/rows src/rows/files src/engine src/query src/api)
list(TRANSFORM folders REPLACE ".+" "${root}/\\0/*.cpp")
file(GLOB sources CONFIGURE_DEPENDS ${folders})
list(FILTER sources EXCLUDE REGEX
  "/src/api/(pack|packer_api|builder_api|composition|description|sample|tree_stream)\\.cpp$")
list(FILTER sources EXCLUDE REGEX "/src/engine/offload[a-z_]*\\.cpp$")
# omitted.cpp stands in for these.
list(FILTER sources EXCLUDE REGEX "/(module|ring_pool|compression|inflater)\\.cpp$")

add_library(deepwood_predict STATIC ${sources} omitted.cpp)
deepwood_add_kernels(deepwood_predict)
target_include_directories(deepwood_predict PUBLIC ${root} INTERFACE ${root}/src/api)
target_compile_definitions(deepwood_predict PUBLIC
  DEEPWOOD_EMBEDDED DEEPWOOD_VERSION="${PROJECT_VERSION}" FMT_HEADER_ONLY)
target_compile_options(deepwood_predict PUBLIC -ffunction-sections -fdata-sections -Wno-psabi)
target_link_options(deepwood_predict INTERFACE LINKER:--gc-sections)
target_link_libraries(deepwood_predict PUBLIC Threads::Threads)
set_target_properties(deepwood_predict PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
  PUBLIC_HEADER "${root}/src/api/deepwood.h;${root}/src/api/deepwood.hpp")

# Headers alone, so the host's serve for any target; searched last, so that the target's C library
# wins over the host's.
foreach(header CLI/App.hpp boost/geometry.hpp fast_float/fast_float.h fmt/format.h
    nlohmann/json.hpp rapidjson/encodings.h xsimd/xsimd.hpp xxhash.h)
  string(MAKE_C_IDENTIFIER "HEADERS_${header}" found)
  find_path(${found} ${header} CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
  target_compile_options(deepwood_predict PUBLIC -idirafter${${found}})
endforeach()

set(program main common_options terminal model_overview predict_command inspect_command
  verify_command)
list(TRANSFORM program REPLACE ".+" "${root}/tools/cli/\\0.cpp")
add_executable(deepwood_cli ${program})
set_target_properties(deepwood_cli PROPERTIES OUTPUT_NAME deepwood)
target_link_libraries(deepwood_cli PRIVATE deepwood_predict)
target_compile_options(deepwood_cli PRIVATE -Os)
target_link_options(deepwood_cli PRIVATE $<$<CONFIG:Release>:-s>)

include(GNUInstallDirs)
install(TARGETS deepwood_predict deepwood_cli)
