pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
deepwood_layer(layout FOLDERS model format read write BELOW deepwood_index deepwood_io
               USES PkgConfig::zstd)
