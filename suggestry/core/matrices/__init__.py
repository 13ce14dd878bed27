"""Sparse matrices: row-wise arithmetic, top-k products, and helpers for compiled loops."""
