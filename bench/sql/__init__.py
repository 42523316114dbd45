"""What the SQL and cluster benchmarks are made of."""
