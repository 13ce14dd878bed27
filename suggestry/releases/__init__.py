"""Candidates, their checks and approval, and the releases that they become."""
