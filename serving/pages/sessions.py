"""Browser sessions. The cookie holds a signed `SignIn`, so the service stores only those that were signed out of."""

import asyncio
import hmac
import logging
from dataclasses import dataclass, replace
from typing import TypeVar

from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from sqlalchemy import Connection, select

from serving.context import AnyRequest, links_of, worker_of
from serving.pages.responses import url
from suggestry.core.errors import SuggestryError
from suggestry.delivery.portal.links import is_unrevoked
from suggestry.delivery.portal.tokens import BadTokenError, Claim, Pass, Showing, Subscription
from suggestry.ingest.posts.writing import checked_id
from suggestry.site.settings.sign_on import SignOnSettings
from suggestry.storage.keys import family_of, holder_of, scopes_by_digest
from suggestry.storage.schema import ended_sessions
from suggestry.storage.state import replace_row

COOKIE = "suggestry_pass"

C = TypeVar("C", Pass, Showing, Subscription)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BrowserSession:
    holder: Pass
    csrf_token: str

    def reader(self, named: str | None) -> str:
        """Whose page this is: the one named, if the session may see theirs."""
        user_id = checked_id(named or self.holder.user_id or "")
        if not self.holder.covers(user_id):
            raise PermissionDeniedException("This belongs to another reader.")
        return user_id

    def actor(self, named: str | None) -> str:
        """The reader whose history a post changes, which only they may do."""
        if self.holder.is_admin:
            raise PermissionDeniedException("An admin can look at a reader's pages, but cannot act for them.")
        return self.reader(named)

    def url(self, path: str, reader: str | None, cursor: str | None = None) -> str:
        """An admin's URLs name the reader, so that each tab can show another."""
        return url(path, reader=reader if self.holder.is_admin else None, cursor=cursor)


class SignIn(Claim, frozen=True):
    """One browser's session. It is no `Pass`, so a copy of the cookie cannot be used as a link to start another."""

    id: str
    """Random. It is also the session's CSRF token."""
    expires: int
    user_id: str | None
    key_digest: str | None
    revocations: int
    is_editor: bool
    """An editor may change rules in the console, and may open no reader's page."""

    @property
    def holder(self) -> Pass:
        return Pass(self.user_id, self.key_digest, self.revocations)

    def is_valid(self, db: Connection) -> bool:
        """Whether it has not been signed out of, and its key or its reader's links have not been revoked."""
        has_ended = db.scalar(select(ended_sessions.c.id).filter_by(id=self.id))
        has_key = not self.key_digest or self.key_digest in scopes_by_digest(db)
        return not has_ended and has_key and is_unrevoked(db, self.holder)

    def end(self, db: Connection, now: float) -> None:
        db.execute(ended_sessions.delete().where(ended_sessions.c.expires < int(now)))
        replace_row(db, ended_sessions, id=self.id, expires=self.expires)


@dataclass(frozen=True)
class Staff:
    """An admin or an editor who is signed in."""

    name: str
    """As the record of a change gives it."""
    is_admin: bool
    csrf_token: str
    family: str | None = None
    """The client, or the family of clients, whose rules alone an editor may change."""
    is_proxied: bool = False
    """Whether a proxy has signed them in, so that only the proxy can sign them out."""


async def claim_of(request: AnyRequest, kind: type[C], token: str) -> C:
    """What a link's token says, unless it has expired or been revoked, or its reader has been erased."""
    claim = (await links_of(request)).signer.read(kind, token)
    if not await worker_of(request).read(lambda db: is_unrevoked(db, claim)):
        raise BadTokenError("This link no longer works.")
    return claim


async def sign_in_if_any(request: AnyRequest) -> SignIn | None:
    try:
        sign_in = (await links_of(request)).signer.read(SignIn, request.cookies.get(COOKIE, ""))
    except BadTokenError:
        return None
    return sign_in if await worker_of(request).read(sign_in.is_valid) else None


async def session_if_any(request: AnyRequest) -> BrowserSession | None:
    """The session of a reader or an admin."""
    if "reader" in request.query_params and (staff := await _named_by_proxy(request)) and staff.is_admin:
        return BrowserSession(Pass(None), staff.csrf_token)
    sign_in = await sign_in_if_any(request)
    return BrowserSession(sign_in.holder, sign_in.id) if sign_in and not sign_in.is_editor else None


async def session_of(request: AnyRequest) -> BrowserSession:
    if not (session := await session_if_any(request)):
        raise NotAuthorizedException
    return session


async def session_of_post(request: AnyRequest, csrf_token: str) -> BrowserSession:
    """The session, if the post has its CSRF token."""
    session = await session_of(request)
    check_csrf_token(session.csrf_token, csrf_token)
    return session


def check_csrf_token(expected: str, given: str) -> None:
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise PermissionDeniedException("The page is out of date. Reload it and try again.")


async def staff_if_any(request: AnyRequest) -> Staff | None:
    """The person whom the proxy names, or else whoever signed in. An editor who signs in as an admin is one."""
    proxied, signed_in = await _named_by_proxy(request), await _named_by_cookie(request)
    if proxied and not proxied.is_admin and signed_in and signed_in.is_admin:
        return replace(signed_in, name=proxied.name)
    return proxied or signed_in


async def _named_by_cookie(request: AnyRequest) -> Staff | None:
    if not (sign_in := await sign_in_if_any(request)) or sign_in.user_id is not None:
        return None
    if not (key := sign_in.key_digest):
        return Staff("an admin's link", not sign_in.is_editor, sign_in.id)
    name, family = await worker_of(request).read(lambda db: (holder_of(db, key), family_of(db, key)))
    return Staff(name, not sign_in.is_editor, sign_in.id, family)


async def _named_by_proxy(request: AnyRequest) -> Staff | None:
    """The settings are read each time, so that a person who is taken off them is out at once."""
    try:
        settings = await asyncio.to_thread(worker_of(request).home.section, "sign_on", SignOnSettings)
    except (SuggestryError, OSError) as error:
        logger.warning("Single sign-on is off until the settings can be read. %s", error)
        return None
    if not (person := settings.person_in(request.scope)):
        return None
    is_admin, family = settings.is_admin(person), settings.family_of(person)
    if not (is_admin or family):
        return None
    csrf_token = (await links_of(request)).signer.seal(f"sign-on {person}")
    return Staff(person, is_admin, csrf_token, None if is_admin or family == "*" else family, is_proxied=True)


async def form_of(request: AnyRequest) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}


def device_of(request: AnyRequest) -> str:
    agent = request.headers.get("user-agent", "")
    if "iPad" in agent or ("Android" in agent and "Mobi" not in agent):
        return "tablet"
    return "mobile" if "Mobi" in agent else "desktop"
