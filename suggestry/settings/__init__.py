"""`suggestry.toml`: `site` has the whole, and the others the sections that no lower layer reads."""
