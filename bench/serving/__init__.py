"""Runs the server and the Lambda function on loopback, for the benchmarks and the tests."""
