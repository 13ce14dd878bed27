"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from enum import StrEnum

from sqlalchemy import Connection, select

from suggestry.storage.schema import api_keys


class Scope(StrEnum):
    """Each scope includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"

    def includes(self, other: "Scope") -> bool:
        return list(Scope).index(self) >= list(Scope).index(other)


def create_key(db: Connection, scope: Scope, name: str = "") -> str:
    key = "sgy_" + secrets.token_urlsafe(32)
    db.execute(api_keys.insert(), {"digest": digest(key), "scope": scope, "name": name})
    return key


def scopes_by_digest(db: Connection) -> dict[str, Scope]:
    return {row.digest: Scope(row.scope) for row in db.execute(select(api_keys))}


def digest(key: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()
