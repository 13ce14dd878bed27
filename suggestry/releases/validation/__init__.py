"""The sanity checks, what they measure, and their verdicts."""
