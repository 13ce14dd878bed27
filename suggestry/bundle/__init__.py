"""The format of a release: its parts, and how they are built, opened and erased."""
