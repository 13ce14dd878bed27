"""What the console and the editors' routes ask of a worker."""
