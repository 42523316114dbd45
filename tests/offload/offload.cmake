add_library(emulated_gpu STATIC cuda/emulated_gpu.cpp)
deepwood_expose_folder(emulated_gpu)
target_link_libraries(emulated_gpu PUBLIC deepwood_gpu)
target_compile_options(emulated_gpu PRIVATE -O1)

deepwood_test(offload deepwood_api random_model emulated_gpu)
target_sources(test_offload PRIVATE cuda/conformance_test.cpp)

if(NOT DEEPWOOD_SANITIZE)
  add_library(emulated_cuda MODULE cuda/emulated_module.cpp)
  target_link_libraries(emulated_cuda PRIVATE emulated_gpu)
  target_link_options(emulated_cuda PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(emulated_cuda PROPERTIES
    OUTPUT_NAME deepwood_cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulated)
endif()
