"""Continuous queries: recommenders that learn from each rating."""
