"""A release, brought up to date by following the log."""
