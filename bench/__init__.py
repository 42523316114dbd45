"""deepwood's benchmarks. docs/benchmarks.md gives the method."""
