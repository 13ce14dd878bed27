"""The portal and the newsfeed. Each later page of a list is a whole page too, from which the script takes the cards."""

import asyncio

from litestar import get
from msgspec.structs import replace

from serving.context import AnyRequest
from serving.metrics import count_list
from serving.pages.profile import MAX_CHARACTERS, MAX_INTERESTS
from serving.pages.responses import HtmlResponse, page, redirect
from serving.pages.sessions import device_of, session_of, site_of
from suggestry.clients.suggestions import Sidebar, Suggestions
from suggestry.clients.tokens import Showing
from suggestry.recommend import routes
from suggestry.recommend.query import Cursor, Query
from suggestry.service.lists import serve


@get("/portal")
async def portal(request: AnyRequest) -> HtmlResponse:
    return await _list_page(request, "portal", limit=12)


@get("/newsfeed")
async def newsfeed(request: AnyRequest) -> HtmlResponse:
    return await _list_page(request, "newsfeed", limit=10)


async def _list_page(request: AnyRequest, client: str, limit: int) -> HtmlResponse:
    site, session = site_of(request), await session_of(request)
    is_admin = session.holder.is_admin
    named, cursor = request.query_params.get("reader"), request.query_params.get("cursor")
    if is_admin and not named:
        return redirect("/readers")
    reader = session.reader(named)
    links = await asyncio.to_thread((await site.links()).for_reader, reader)
    worker = site.worker
    query = Query(
        limit, Cursor.decode(cursor) if cursor else None, client, device_of(request), reader, traced=not is_admin
    )
    found = await serve(worker, routes.RECOMMENDATIONS, query, count_list)

    def token(showing: Showing) -> str:
        return links.token(replace(showing, trace_token=None) if is_admin else showing)

    return page(
        client,
        session=session,
        reader=reader,
        client=client,
        suggestions=Suggestions.of(worker, query, found),
        network=await Sidebar.of(worker, query) if client == "newsfeed" and not cursor else None,
        token=token,
        profile=worker.profile(reader),
        max_interests=MAX_INTERESTS,
        max_characters=MAX_CHARACTERS,
    )


HANDLERS = [portal, newsfeed]
