"""Replay the log through the code that serves, to train the live ranker and to score what readers would get."""
