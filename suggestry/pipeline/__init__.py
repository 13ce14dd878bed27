"""A build: its tasks, how each is computed, and how it begins and ends."""
