deepwood_layer(base BELOW fmt::fmt Threads::Threads)
if(DEEPWOOD_SANITIZE)
  target_compile_definitions(deepwood_base PUBLIC DEEPWOOD_SANITIZED)
endif()
