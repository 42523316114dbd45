add_subdirectory(base)

pkg_check_modules(uring REQUIRED IMPORTED_TARGET liburing)
deepwood_layer(io BELOW deepwood_base USES PkgConfig::uring)
add_subdirectory(http)
