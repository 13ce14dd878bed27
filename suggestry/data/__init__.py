"""A site's four tables: reading files, merging imports, filtering, and the snapshot that models see."""
