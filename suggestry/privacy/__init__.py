"""Erase a user from everything that is stored, or hand them what is stored about them."""
