"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select

from suggestry.errors import SuggestryError
from suggestry.storage.schema import api_keys


class Scope(StrEnum):
    """What a key may do. Each scope includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    def includes(self, other: "Scope") -> bool:
        return _SCOPES.index(self) >= _SCOPES.index(other)


_SCOPES = tuple(Scope)


def create_key(db: Connection, scope: Scope, name: str = "") -> str:
    key = "sgy_" + secrets.token_urlsafe(32)
    db.execute(api_keys.insert(), {"digest": digest(key), "scope": scope, "name": name})
    return key


def scopes_by_digest(db: Connection) -> dict[str, Scope]:
    return {row.digest: Scope(row.scope) for row in db.execute(select(api_keys).filter_by(revoked=False))}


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
