"""Tools that any package may use: errors, the base of settings, hashing, text, file formats and sparse matrices."""
