"""Readers' addresses. No release holds them, so they are read from the users table."""

import polars as pl

from suggestry.analytics.current import current_rows
from suggestry.data.tables import USERS
from suggestry.home import Home


def addresses(home: Home) -> dict[str, str]:
    """By user id, for those who have one, with every import, post and erasure so far."""
    with home.lock():
        users = current_rows(home, USERS).filter(pl.col("email").str.strip_chars() != "")
    return dict(users.select("user_id", "email").iter_rows())
