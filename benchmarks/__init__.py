"""Speed and memory, each beside a peer in the same run. docs/benchmarks.md has the commands and the figures."""
