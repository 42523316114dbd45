deepwood_layer(base BELOW fmt::fmt Threads::Threads)
