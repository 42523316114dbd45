find_package(xsimd REQUIRED)
# Debian 12's package names xtl, which xsimd does not need and which is no library.
set_target_properties(xsimd PROPERTIES INTERFACE_LINK_LIBRARIES "")
deepwood_layer(accel FOLDERS cpu offload BELOW deepwood_layout USES xsimd)

# The same kernels, once for each instruction set. These are always optimised: a shared inline
# function that was not inlined could reach a CPU that lacks the instructions.
function(deepwood_instruction_set name)
  target_sources(deepwood_accel PRIVATE cpu/simd/${name}.cpp)
  set_source_files_properties(cpu/simd/${name}.cpp PROPERTIES COMPILE_OPTIONS "-O3;${ARGN}")
endfunction()

deepwood_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mbmi -mbmi2 -mpopcnt)
  deepwood_instruction_set(avx2 ${avx2})
  deepwood_instruction_set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
                           -mavx512vbmi)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  deepwood_instruction_set(neon)
endif()

add_subdirectory(cuda)
