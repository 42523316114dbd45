deepwood_layer(query BELOW deepwood_engine)
