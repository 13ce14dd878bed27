"""Experiments: one client's readers, split among variants, and what each variant's readers clicked."""
