deepwood_layer(engine BELOW deepwood_rows deepwood_accel)
