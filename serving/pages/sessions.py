"""Who is looking at a page. The cookie holds a signed `Pass`, so the service stores no sessions."""

import hmac
from dataclasses import dataclass
from functools import cached_property

from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from serving.pages.responses import AnyRequest, url
from suggestry.clients.claims import Pass
from suggestry.clients.links import Links
from suggestry.clients.tokens import BadTokenError
from suggestry.keys import scopes_by_digest
from suggestry.online.posting import checked_id
from suggestry.online.worker import Worker

COOKIE = "suggestry_pass"


@dataclass
class Site:
    worker: Worker

    @cached_property
    def links(self) -> Links:
        return Links.of(self.worker.home, self.worker.clock)


@dataclass(frozen=True)
class Session:
    holder: Pass
    csrf_token: str

    def reader(self, named: str | None) -> str:
        """Whose page this is: the one named, if the session may act for them."""
        user_id = checked_id(named or self.holder.user_id or "")
        if not self.holder.covers(user_id):
            raise PermissionDeniedException("This belongs to another reader.")
        return user_id

    def url(self, path: str, reader: str | None, cursor: str | None = None) -> str:
        """An admin's URLs name the reader, so that each tab can show another."""
        return url(path, reader=reader if self.holder.is_admin else None, cursor=cursor)


def site_of(request: AnyRequest) -> Site:
    site: Site = request.app.state.site
    return site


def session_of(request: AnyRequest) -> Session:
    site, token = site_of(request), request.cookies.get(COOKIE, "")
    try:
        holder = site.links.signer.read(Pass, token)
    except BadTokenError as error:
        raise NotAuthorizedException from error
    if holder.key_digest:
        with site.worker.home.state.read() as db:
            if holder.key_digest not in scopes_by_digest(db):
                raise NotAuthorizedException
    return Session(holder, site.links.signer.seal(token))


def session_of_post(request: AnyRequest, csrf_token: str) -> Session:
    """Only a page that this session was served knows its token."""
    session = session_of(request)
    if not hmac.compare_digest(csrf_token.encode(), session.csrf_token.encode()):
        raise PermissionDeniedException("The page is out of date. Reload it and try again.")
    return session


async def form_of(request: AnyRequest) -> dict[str, str]:
    return {name: value for name, value in (await request.form()).items() if isinstance(value, str)}
