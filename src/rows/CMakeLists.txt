find_package(FastFloat REQUIRED)

deepwood_layer(rows FOLDERS files BELOW deepwood_layout deepwood_io USES FastFloat::fast_float)
