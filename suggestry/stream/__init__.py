"""Continuous queries, which are recommenders that learn from each rating, and MagicRecs notifications."""
