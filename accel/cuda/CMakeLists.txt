# The driver is plain C++, so the tests run it on an emulated GPU even where there is no nvcc.
add_library(deepwood_gpu STATIC EXCLUDE_FROM_ALL deep_trees.cpp device.cpp program.cpp
                                                 shallow_trees.cpp)
target_link_libraries(deepwood_gpu PUBLIC deepwood_accel)

option(DEEPWOOD_CUDA "Build the CUDA module, if nvcc is found" ON)
if(NOT DEEPWOOD_CUDA OR DEEPWOOD_SANITIZE OR DEEPWOOD_EMBEDDED OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit of version 12 or later, so the CUDA module is left out")
  return()
endif()

# One file does not repay CMake's CUDA language, whose checks take longer than compiling it. Other
# cards compile the PTX when they first load it.
set(entries ${CMAKE_CURRENT_BINARY_DIR}/entries.o)
add_custom_command(OUTPUT ${entries}
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O3 -fmad=false --expt-relaxed-constexpr
          -lineinfo -gencode arch=compute_75,code=[sm_80,sm_90,compute_75]
          -Werror cross-execution-space-call -Xcompiler -fPIC,-fvisibility=hidden
          -I${PROJECT_SOURCE_DIR} -MD -MF ${entries}.d
          -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels/entries.cu -o ${entries}
  DEPENDS kernels/entries.cu
  DEPFILE ${entries}.d
  VERBATIM)
deepwood_module(cuda runtime.cpp ${entries} USES deepwood_gpu CUDA::cudart_static)
