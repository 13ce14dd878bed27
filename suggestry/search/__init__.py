"""Indexes of the items' text."""
