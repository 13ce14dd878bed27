"""Dagster resources over Suggestry's storage."""
