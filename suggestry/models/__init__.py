"""Sources of candidates. `base` has the contract and `registry` the list."""
