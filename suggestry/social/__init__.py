"""The graph recommenders that Twitter described: whom to follow, the strength of ties, and what happens live."""
