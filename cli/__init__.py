"""The `suggestry` command."""
