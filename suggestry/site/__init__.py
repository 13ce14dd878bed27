"""A site's home folder, and its settings."""
