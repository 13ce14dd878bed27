"""Signed, expiring tokens. Their holder can read them, but can neither change one nor use it for another purpose."""

import hashlib
import secrets
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec
from itsdangerous import BadData, URLSafeSerializer
from sqlalchemy import select

from suggestry.errors import SuggestryError
from suggestry.storage.schema import signing_secrets
from suggestry.storage.state import State


class Claim(msgspec.Struct, frozen=True):
    """What a token says. The name of its class is signed with it, so renaming one voids its tokens."""


C = TypeVar("C", bound=Claim)


class BadTokenError(SuggestryError):
    pass


class Signer:
    def __init__(self, secret: bytes, clock: Callable[[], float] = time.time) -> None:
        self._serializer = URLSafeSerializer(secret, signer_kwargs={"digest_method": hashlib.sha256})
        self._clock = clock

    def sign(self, claim: Claim, seconds: float) -> str:
        expires = int(self._clock() + seconds)
        return self._serializer.dumps([expires, *msgspec.structs.astuple(claim)], salt=type(claim).__name__)

    def read(self, kind: type[C], token: str) -> C:
        try:
            expires, *fields = self._serializer.loads(token, salt=kind.__name__)
        except BadData as error:
            raise BadTokenError("This link is not valid. Part of it may have been cut off.") from error
        if expires <= self._clock():
            raise BadTokenError("This link has expired.")
        return kind(*fields)

    def seal(self, text: str) -> str:
        """A value that only the secret's holder can derive from the text."""
        return self._serializer.make_signer("seal").get_signature(text).decode()


def new_secret() -> bytes:
    return secrets.token_bytes(32)


def stored_secret(state: State) -> bytes:
    """Made on first use, and the same for every process from then on."""
    query = select(signing_secrets.c.secret)
    with state.read() as db:
        secret: bytes | None = db.scalar(query)
    if secret is None:
        with state.write() as db:
            if (secret := db.scalar(query)) is None:
                db.execute(signing_secrets.insert(), {"secret": (secret := new_secret())})
    return secret
