"""The API route with which a site's back end gets a reader's links."""

from dataclasses import dataclass

from litestar import post
from litestar.params import FromPath

from serving.auth import needs
from serving.pages.responses import AnyRequest
from serving.pages.sessions import site_of
from serving.paths import decode_id
from suggestry.keys import Scope


@dataclass(frozen=True)
class ReaderLinks:
    portal: str
    newsfeed: str
    expires_in: int
    """Seconds."""


@post(
    "/v1/users/{user_id:str}/links",
    summary="Links that sign a user in to the portal and the newsfeed",
    status_code=200,
    **needs(Scope.WRITE),
)
async def reader_links(request: AnyRequest, user_id: FromPath[str]) -> ReaderLinks:
    links, reader = site_of(request).links, decode_id(user_id)
    return ReaderLinks(links.to_portal(reader), links.to_newsfeed(reader), int(links.seconds))


HANDLERS = [reader_links]
