"""Spans of time, in seconds."""

DAY = 86_400
VISIT_SECONDS = 1800
"""A longer pause between two of a reader's events ends a visit."""
