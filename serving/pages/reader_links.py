"""The API routes with which a site's back end gets a reader's links, and revokes them."""

import asyncio
from dataclasses import dataclass

from litestar import delete, post
from litestar.exceptions import HTTPException
from litestar.params import FromPath

from serving.auth import needs
from serving.context import AnyRequest
from serving.pages.sessions import site_of
from serving.paths import decode_id
from suggestry.delivery.portal.links import ErasedReaderError, Links, PersonalLinks, revoke_links
from suggestry.storage.keys import Scope


@dataclass(frozen=True)
class ReaderLinks:
    portal: str
    newsfeed: str
    expires_in: int
    """Seconds."""


async def links_for(links: Links, user_id: str) -> PersonalLinks:
    """The links of the user whom a path names. An erased user is a 410."""
    try:
        return await asyncio.to_thread(links.for_reader, decode_id(user_id))
    except ErasedReaderError as error:
        raise HTTPException(str(error), status_code=410) from error


@post(
    "/v1/users/{user_id:str}/links",
    summary="Links that sign a user in to the portal and the newsfeed",
    status_code=200,
    **needs(Scope.WRITE),
)
async def reader_links(request: AnyRequest, user_id: FromPath[str]) -> ReaderLinks:
    links = await site_of(request).links()
    own = await links_for(links, user_id)
    return ReaderLinks(own.portal, own.newsfeed, int(links.seconds))


@delete("/v1/users/{user_id:str}/links", summary="Revoke every link that a user has been given", **needs(Scope.WRITE))
async def revoke_reader_links(request: AnyRequest, user_id: FromPath[str]) -> None:
    reader = decode_id(user_id)
    await site_of(request).worker.write(lambda db: revoke_links(db, reader))


HANDLERS = [reader_links, revoke_reader_links]
