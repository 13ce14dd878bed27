"""The portal and the newsfeed. Each later page of a list is a whole page too, from which the script takes the cards."""

import asyncio

from litestar import get
from msgspec.structs import replace

from serving.metrics import count_list
from serving.pages.devices import device_of
from serving.pages.interests import MAX_CHARACTERS, MAX_INTERESTS
from serving.pages.responses import AnyRequest, Page, page, redirect
from serving.pages.sessions import session_of, site_of
from suggestry.clients.claims import Showing
from suggestry.clients.network import Network
from suggestry.clients.suggestions import Suggestions
from suggestry.clients.untraced import untraced
from suggestry.online import listing
from suggestry.online.asks import Ask, Cursor


@get("/portal")
async def portal(request: AnyRequest) -> Page:
    return await _list_page(request, "portal", limit=12)


@get("/newsfeed")
async def newsfeed(request: AnyRequest) -> Page:
    return await _list_page(request, "newsfeed", limit=10)


async def _list_page(request: AnyRequest, client: str, limit: int) -> Page:
    site, session = site_of(request), await session_of(request)
    is_admin = session.holder.is_admin
    named, cursor = request.query_params.get("reader"), request.query_params.get("cursor")
    if is_admin and not named:
        return redirect("/readers")
    reader = session.reader(named)
    links = await asyncio.to_thread((await site.links()).for_reader, reader)
    worker = untraced(site.worker) if is_admin else site.worker
    ask = Ask(limit, Cursor.decode(cursor) if cursor else None, client, device_of(request), reader)
    found = await listing.recommendations(worker, ask)
    if not is_admin:
        count_list("recommendations", found)

    def token(showing: Showing) -> str:
        return links.token(replace(showing, trace_token=None) if is_admin else showing)

    return page(
        client,
        session=session,
        reader=reader,
        client=client,
        suggestions=Suggestions.of(worker, ask, found),
        network=await Network.of(worker, ask) if client == "newsfeed" and not cursor else None,
        token=token,
        profile=listing.profile(worker, reader),
        max_interests=MAX_INTERESTS,
        max_characters=MAX_CHARACTERS,
    )


HANDLERS = [portal, newsfeed]
