"""Simulated studies with known truth, for examples, tests, experiments and benchmarks."""
