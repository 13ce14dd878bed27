"""The clients that a site has named itself. A request may name any other."""

from collections.abc import Iterable

from sqlalchemy import Connection

from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.recommend.rules.store import load_rules

_OWN_CLIENTS = (DEFAULT_CLIENT, "email", "newsfeed", "portal")


def configured_clients(db: Connection, in_settings: Iterable[str]) -> set[str]:
    """Suggestry's own, and those that the settings or a rule names."""
    return {*_OWN_CLIENTS, *in_settings, *(rule.client for _, rule in load_rules(db) if rule.client)}
