"""Browser sessions. The cookie holds a signed `Pass` or `EditorPass`, so the service stores none."""

import asyncio
import hmac
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from serving.context import AnyRequest
from serving.pages.responses import url
from suggestry.delivery.portal.links import Links, is_unrevoked
from suggestry.delivery.portal.tokens import BadTokenError, Claim, Pass, Showing, Signer, Subscription
from suggestry.delivery.worker import Worker
from suggestry.ingest.posts.writing import checked_id
from suggestry.storage.keys import holder_of, scopes_by_digest

COOKIE = "suggestry_pass"

C = TypeVar("C", Pass, Showing, Subscription)


@dataclass
class PageService:
    worker: Worker
    _links: Links | None = None

    async def links(self) -> Links:
        self._links = self._links or await asyncio.to_thread(Links.of, self.worker.home, self.worker.clock)
        return self._links

    async def claim(self, kind: type[C], token: str) -> C:
        """What a token says, unless it has expired or been revoked, or its reader has been erased."""
        claim = (await self.links()).signer.read(kind, token)
        if not await self.worker.read(lambda db: is_unrevoked(db, claim)):
            raise BadTokenError("This link no longer works.")
        return claim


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


class EditorPass(Claim, frozen=True):
    """The right to change rules in the console. It is no `Pass`, so no reader's page can take it for an admin's."""

    key_digest: str


@dataclass(frozen=True)
class Staff:
    """An admin or an editor who is signed in."""

    name: str
    """As the record of a change gives it."""
    is_admin: bool
    csrf_token: str


def site_of(request: AnyRequest) -> PageService:
    site: PageService = request.app.state.site
    return site


async def session_if_any(request: AnyRequest) -> BrowserSession | None:
    site, token = site_of(request), request.cookies.get(COOKIE, "")
    try:
        holder = await site.claim(Pass, token)
    except BadTokenError:
        return None
    if holder.key_digest and holder.key_digest not in await site.worker.read(scopes_by_digest):
        return None
    return BrowserSession(holder, (await site.links()).signer.seal(token))


async def session_of(request: AnyRequest) -> BrowserSession:
    if not (session := await session_if_any(request)):
        raise NotAuthorizedException
    return session


async def session_of_post(request: AnyRequest, csrf_token: str) -> BrowserSession:
    """The session, if the post has its CSRF token."""
    session = await session_of(request)
    await check_csrf_token(request, csrf_token)
    return session


async def check_csrf_token(request: AnyRequest, given: str) -> None:
    expected = (await site_of(request).links()).signer.seal(request.cookies.get(COOKIE, ""))
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise PermissionDeniedException("The page is out of date. Reload it and try again.")


async def staff_if_any(request: AnyRequest) -> Staff | None:
    site, token = site_of(request), request.cookies.get(COOKIE, "")
    signer = (await site.links()).signer
    if not (holder := _staff_pass(signer, token)):
        return None
    if (key := holder.key_digest) and key not in await site.worker.read(scopes_by_digest):
        return None
    name = await site.worker.read(lambda db: holder_of(db, key)) if key else "an admin's link"
    return Staff(name, isinstance(holder, Pass), signer.seal(token))


def _staff_pass(signer: Signer, token: str) -> Pass | EditorPass | None:
    with suppress(BadTokenError):
        return signer.read(EditorPass, token)
    with suppress(BadTokenError):
        if (holder := signer.read(Pass, token)).is_admin:
            return holder
    return None


async def form_of(request: AnyRequest) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}


def device_of(request: AnyRequest) -> str:
    agent = request.headers.get("user-agent", "")
    if "iPad" in agent or ("Android" in agent and "Mobi" not in agent):
        return "tablet"
    return "mobile" if "Mobi" in agent else "desktop"
