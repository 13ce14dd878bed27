"""Back a site up, and restore it, while the service runs."""
