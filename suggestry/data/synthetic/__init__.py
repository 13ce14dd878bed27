"""A seeded, synthetic research library for the demo, tests and benchmarks."""
