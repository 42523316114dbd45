find_package(GTest REQUIRED)

# The GoogleTest programs, which are all that the sanitizer builds need.
add_custom_target(test_programs)

# deepwood_test(FOLDER target...): the program test_FOLDER, from the sources in that folder.
function(deepwood_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test_${folder} ${sources})
  deepwood_expose_folder(test_${folder})
  target_link_libraries(test_${folder} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the libraries, and their own code compiles far faster this way.
  target_compile_options(test_${folder} PRIVATE -O0)
  add_test(NAME ${folder} COMMAND test_${folder})
  set_tests_properties(${folder} PROPERTIES LABELS gtest)
  add_dependencies(test_programs test_${folder})
endfunction()

add_library(random_model STATIC support/random_model.cpp)
deepwood_expose_folder(random_model)
target_link_libraries(random_model PUBLIC deepwood_layout)

deepwood_test(io deepwood_io)
deepwood_test(accel deepwood_accel random_model)
deepwood_test(engine deepwood_api random_model)
deepwood_test(index deepwood_index)
deepwood_test(trex deepwood_api random_model)
deepwood_test(import deepwood_import)
deepwood_test(query deepwood_api random_model)
deepwood_test(rows deepwood_rows)
deepwood_test(repo deepwood_layout random_model)
include(api/c_api.cmake)
include(faults/faults.cmake)
include(remote/remote.cmake)
include(offload/offload.cmake)
include(fpga/fpga.cmake)
add_subdirectory(fuzz)
