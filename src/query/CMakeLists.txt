deepwood_layer(query BELOW deepwood_engine)

# Making text takes no time, and long to optimise.
set_source_files_properties(explain.cpp row_story.cpp PROPERTIES COMPILE_OPTIONS -O1)

# SHAP's kernel, once for each instruction set, and always optimised, as in accel/.
function(deepwood_shap_kernel name)
  target_sources(deepwood_query PRIVATE simd/${name}.cpp)
  set_source_files_properties(simd/${name}.cpp PROPERTIES COMPILE_OPTIONS "-O2;${ARGN}")
endfunction()

deepwood_shap_kernel(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  deepwood_shap_kernel(avx2 -mavx2 -mbmi2)
  deepwood_shap_kernel(avx512 -mavx512f -mavx512dq -mavx512vl -mbmi2)
endif()
