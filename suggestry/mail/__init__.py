"""The e-mail digest."""
