deepwood_layer(index BELOW deepwood_base)
