"""Sparse products that never hold more than their top few entries per row."""
