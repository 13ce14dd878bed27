"""Models that learn from one rating at a time."""
