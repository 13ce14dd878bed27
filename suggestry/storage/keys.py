"""API keys. Only their hashes are stored."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

import httpx
from sqlalchemy import Connection, select

from suggestry.core.errors import SuggestryError
from suggestry.storage.databases import Direct
from suggestry.storage.schema import api_keys


class Scope(StrEnum):
    """What a key may do. Each scope includes those before it, except that `EDITOR` includes no other."""

    BROWSER = "browser"
    READ = "read"
    EDITOR = "editor"
    """Signs in to the console's rules, and can call no route of the API."""
    WRITE = "write"
    ADMIN = "admin"

    def includes(self, other: "Scope") -> bool:
        return other is self if self is Scope.EDITOR else _SCOPES.index(self) >= _SCOPES.index(other)


_SCOPES = tuple(Scope)
_ORIGIN = re.compile(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", re.IGNORECASE)


def create_key(
    db: Connection, scope: Scope, name: str = "", origins: Sequence[str] = (), client: str | None = None
) -> str:
    if client is not None and scope is not Scope.EDITOR:
        raise SuggestryError("Only an editor's key can be held to a --client.")
    if (scope is Scope.BROWSER) != bool(origins):
        raise SuggestryError("A browser's key needs an --origin, such as https://example.org, and no other takes one.")
    allowed = " ".join(dict.fromkeys(map(_as_browsers_send, origins))) or None
    key = "sgy_" + secrets.token_urlsafe(32)
    db.execute(api_keys.insert().values(digest=digest(key), scope=scope, name=name, origins=allowed, client=client))
    return key


def _as_browsers_send(origin: str) -> str:
    """
    >>> _as_browsers_send("https://Bücher.example:443/")
    'https://xn--bcher-kva.example'
    """
    with suppress(httpx.InvalidURL):
        if _ORIGIN.fullmatch(origin):
            return str(httpx.URL(origin.lower().removesuffix("/")))
    raise SuggestryError(f"{origin!r} is not an origin. Give a scheme and a host alone, such as https://example.org.")


def origins_by_digest(db: Direct) -> dict[str, list[str]]:
    """The origins of each browser's key that is in force."""
    found = db.rows("SELECT digest, origins FROM api_keys WHERE origins IS NOT NULL AND NOT revoked", ())
    return {hashed: origins.split() for hashed, origins in found}


def scopes_by_digest(db: Connection) -> dict[str, Scope]:
    return {row.digest: Scope(row.scope) for row in db.execute(select(api_keys).filter_by(revoked=False))}


def holder_of(db: Connection, key_digest: str) -> str:
    """A key's name and number, as the record of a change gives them."""
    key = db.execute(select(api_keys).filter_by(digest=key_digest)).one()
    return f"{key.name} (key {key.id})" if key.name else f"key {key.id}"


def family_of(db: Connection, key_digest: str) -> str | None:
    """The client, or the family of clients, that an editor's key is held to."""
    family: str | None = db.scalar(select(api_keys.c.client).filter_by(digest=key_digest))
    return family


def list_keys(db: Connection) -> list[dict[str, Any]]:
    shown = [column for column in api_keys.c if column.name != "digest"]
    return [dict(row) for row in db.execute(select(*shown).order_by(api_keys.c.id)).mappings()]


def revoke_key(db: Connection, number_or_key: str) -> None:
    which = {"id": int(number_or_key[:18])} if number_or_key.isdecimal() else {"digest": digest(number_or_key)}
    if not db.execute(api_keys.update().filter_by(**which).values(revoked=True)).rowcount:
        raise SuggestryError("There is no such key. `suggestry keys list` shows their numbers.")


def digest(key: str) -> str:
    """A key's hash. A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()
