# GoogleTest comes from its sources, since the host's library may be for another architecture.
find_path(GTEST_SOURCES src/gtest-all.cc PATHS /usr/src/googletest/googletest
  CMAKE_FIND_ROOT_PATH_BOTH REQUIRED)
add_library(gtest STATIC ${GTEST_SOURCES}/src/gtest-all.cc ${GTEST_SOURCES}/src/gtest_main.cc)
target_include_directories(gtest SYSTEM PUBLIC ${GTEST_SOURCES}/include PRIVATE ${GTEST_SOURCES})
target_compile_options(gtest PUBLIC -O0)

set(cutting cell_encoder cutter dictionary tree_entry)
list(TRANSFORM cutting REPLACE ".+" "${PROJECT_SOURCE_DIR}/layout/write/\\0.cpp")
add_library(random_model STATIC ../support/random_model.cpp ${cutting})
target_link_libraries(random_model PUBLIC deepwood_predict)
target_compile_options(random_model PRIVATE -O1)

add_executable(test_accel ../accel/conformance_test.cpp)
target_link_libraries(test_accel PRIVATE random_model gtest)
add_test(NAME accel COMMAND test_accel)
