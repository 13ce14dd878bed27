"""A site's four tables, and what is derived from them: merging, filtering, cuts, and the snapshot that models see."""
