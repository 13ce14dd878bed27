"""Dagster assets, partitions and jobs."""
