"""One API worker: the release that it serves, its upkeep, and its lists."""
