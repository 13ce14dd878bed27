"""Readers' addresses. No release holds them, so they are read from the users table."""

import logging
from collections.abc import Sequence
from email.headerregistry import Address

import polars as pl

from suggestry.core.addresses import parse_address
from suggestry.core.errors import SuggestryError
from suggestry.data.tables import USERS
from suggestry.ingest.current import current_rows
from suggestry.site.home import Home

logger = logging.getLogger(__name__)


def addresses(home: Home) -> dict[str, str]:
    """E-mail addresses by user id, with every import, post and erasure so far."""
    with home.lock():
        users = current_rows(home, USERS).filter(pl.col("email").str.strip_chars() != "")
    return dict(users.select("user_id", "email").iter_rows())


def recipients(home: Home, only: Sequence[str]) -> dict[str, Address | None]:
    """Each recipient's address, or None if it cannot be used."""
    known = addresses(home)
    if missing := [user_id for user_id in only if user_id not in known]:
        raise SuggestryError(f"The users table has no `email` for {', '.join(missing)}.")
    if not known:
        raise SuggestryError(
            "Nobody in the users table has an `email`. `suggestry export digests --readers` needs none."
        )
    return {user_id: _usable(user_id, known[user_id]) for user_id in only or known}


def _usable(user_id: str, address: str) -> Address | None:
    try:
        return parse_address(address)
    except ValueError:
        logger.warning("The `email` of %s is not one address.", user_id)
        return None
