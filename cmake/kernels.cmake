# Adds to `target` the same kernels, once for each instruction set. These are always optimised: a
# shared inline function that was not inlined could reach a CPU that lacks the instructions.
function(deepwood_add_kernels target)
  set(names baseline)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND names avx2 avx512)
    set(avx2_options -mavx2 -mbmi -mbmi2 -mpopcnt)
    set(avx512_options ${avx2_options} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
      -mavx512vbmi)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    list(APPEND names neon)
  endif()
  foreach(name ${names})
    set(source ${PROJECT_SOURCE_DIR}/accel/cpu/simd/${name}.cpp)
    target_sources(${target} PRIVATE ${source})
    set(options -O3 ${${name}_options})
    if(DEEPWOOD_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
      list(APPEND options -O1 -fno-sanitize=fuzzer-no-link)
    endif()
    # On the unrolled vector code, UBSan's checks of pointers take most of a minute to compile.
    # ASan still checks each access, and the baseline keeps them all.
    if(DEEPWOOD_SANITIZE AND NOT name STREQUAL baseline)
      list(APPEND options -fno-sanitize=alignment,null,object-size,pointer-overflow)
    endif()
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${options}")
  endforeach()
endfunction()
