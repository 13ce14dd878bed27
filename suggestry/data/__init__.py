"""A site's four tables: their columns, merging and filtering, and the snapshot that models see."""
