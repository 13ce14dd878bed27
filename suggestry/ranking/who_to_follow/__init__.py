"""Whom each user should follow, by the item ranker's machinery."""
