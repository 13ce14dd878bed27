"""The routes with which a site's back end gets a reader's signed links and tokens, and revokes them."""

import asyncio
from typing import Any

import msgspec
from litestar import delete, post
from litestar.exceptions import HTTPException
from litestar.params import FromPath

from serving.auth import needs
from serving.context import AnyRequest, links_of, worker_of
from serving.protocol import decode_id
from suggestry.delivery.portal.links import MEMBER_SECONDS, ErasedReaderError, PersonalLinks, revoke_links
from suggestry.privacy.disclosure import check_reader_is_known
from suggestry.storage.keys import Scope

_LINKS = "/v1/users/{user_id:str}/links"
_POST: dict[str, Any] = needs(Scope.WRITE) | {"status_code": 200}


class ReaderLinks(msgspec.Struct):
    portal: str
    newsfeed: str
    expires_in: int
    """In seconds."""


class MemberToken(msgspec.Struct):
    token: str
    expires_in: int
    """In seconds."""


@post(_LINKS, summary="Links that sign a user in to the portal and the newsfeed", **_POST)
async def create_reader_links(request: AnyRequest, user_id: FromPath[str]) -> ReaderLinks:
    own = await _links_for(request, user_id)
    return ReaderLinks(own.portal, own.newsfeed, int(own.links.seconds))


@post(
    "/v1/users/{user_id:str}/token",
    summary="A short-lived token with which the widget shows a member their own lists",
    **_POST,
)
async def create_member_token(request: AnyRequest, user_id: FromPath[str]) -> MemberToken:
    return MemberToken((await _links_for(request, user_id)).member_token, MEMBER_SECONDS)


@delete(_LINKS, summary="Revoke every link that a user has been given", **needs(Scope.WRITE))
async def revoke_reader_links(request: AnyRequest, user_id: FromPath[str]) -> None:
    worker, reader = worker_of(request), decode_id(user_id)
    await worker.write(lambda db: revoke_links(db, reader))  # Even for an unknown id, since links can be made for any.
    await asyncio.to_thread(check_reader_is_known, worker.home, reader)


async def _links_for(request: AnyRequest, user_id: str) -> PersonalLinks:
    try:
        return await asyncio.to_thread((await links_of(request)).for_reader, decode_id(user_id))
    except ErasedReaderError as error:
        raise HTTPException(str(error), status_code=410) from error


HANDLERS = [create_reader_links, create_member_token, revoke_reader_links]
