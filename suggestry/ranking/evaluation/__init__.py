"""How good lists are, on held-out data."""
