"""Dagster sensors and the daily schedule."""
