deepwood_layer(layout FOLDERS model BELOW deepwood_index deepwood_base)
