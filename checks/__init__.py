"""Dagster asset checks: the sanity checks and the approval gate."""
