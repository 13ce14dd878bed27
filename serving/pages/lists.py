"""The pages with a reader's lists. To show more, the script fetches the next whole page and takes its cards."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
from litestar import get

from serving.context import AnyRequest, links_of, worker_of
from serving.metrics import count_list
from serving.pages.profile import InterestsForm
from serving.pages.responses import HtmlResponse, page, redirect
from serving.pages.sessions import BrowserSession, device_of, session_of
from suggestry.delivery import lists
from suggestry.delivery.portal.links import PersonalLinks
from suggestry.delivery.portal.own_lists import followed_people, saved_items
from suggestry.delivery.portal.suggestions import IdleInterests, Sidebar, Suggestions, whom_to_follow
from suggestry.delivery.portal.tokens import Showing
from suggestry.delivery.worker import Worker
from suggestry.recommend import routes
from suggestry.recommend.query import Cursor, Query
from suggestry.stream.notifications.notifier import SHOWN_DAYS

_PICKER = "/readers"


@dataclass(frozen=True)
class _Visit:
    """A reader's request for one of their lists, or an admin's look at it."""

    worker: Worker
    session: BrowserSession
    links: PersonalLinks
    query: Query
    cursor: str | None

    @classmethod
    async def of(cls, request: AnyRequest, client: str, limit: int) -> Self | None:
        """None for an admin who has yet to pick a reader."""
        session, named = await session_of(request), request.query_params.get("reader")
        if session.holder.is_admin and not named:
            return None
        reader = session.reader(named)
        links = await asyncio.to_thread((await links_of(request)).for_reader, reader)
        query = Query(limit, None, client, device_of(request), reader, traced=not session.holder.is_admin)
        return cls(worker_of(request), session, links, query, request.query_params.get("cursor"))

    async def served(self, route: lists.AnyRoute, new_interest: str | None = None) -> Suggestions:
        cursor = Cursor.decode(self.cursor) if self.cursor else None
        query = replace(self.query, cursor=cursor, new_interest=new_interest)
        return Suggestions.of(self.worker, query, await lists.serve(self.worker, route, query, count_list))

    def page(self, name: str, suggestions: Suggestions, **values: Any) -> HtmlResponse:
        return page(
            name,
            here=name,
            session=self.session,
            reader=self.links.user_id,
            profile=self.worker.profile(self.links.user_id),
            suggestions=suggestions,
            is_traced=self.query.traced and suggestions.showing.trace_token,
            is_later_page=bool(self.cursor),
            token=self._token,
            **values,
        )

    def _token(self, showing: Showing) -> str:
        return self.links.token(showing if self.query.traced else msgspec.structs.replace(showing, trace_token=None))


@get("/portal")
async def portal(request: AnyRequest) -> HtmlResponse:
    if not (visit := await _Visit.of(request, "portal", limit=12)):
        return redirect(_PICKER)
    form = InterestsForm.of(request, visit.links.user_id)
    suggestions = await visit.served(routes.RECOMMENDATIONS, new_interest=form.added)
    idle = IdleInterests() if visit.cursor else await IdleInterests.of(visit.worker, visit.query)
    return visit.page("portal", suggestions, form=form, idle=idle)


@get("/newsfeed")
async def newsfeed(request: AnyRequest) -> HtmlResponse:
    if not (visit := await _Visit.of(request, "newsfeed", limit=10)):
        return redirect(_PICKER)
    suggestions = await visit.served(routes.RECOMMENDATIONS)
    network = None if visit.cursor else await Sidebar.of(visit.worker, visit.query)
    return visit.page("newsfeed", suggestions, network=network)


@get("/notifications")
async def notifications(request: AnyRequest) -> HtmlResponse:
    if not (visit := await _Visit.of(request, "newsfeed", limit=20)):
        return redirect(_PICKER)
    return visit.page("notifications", await visit.served(lists.notifications(visit.worker)), days=SHOWN_DAYS)


@get("/saved")
async def saved(request: AnyRequest) -> HtmlResponse:
    if not (visit := await _Visit.of(request, "portal", limit=24)):
        return redirect(_PICKER)
    return visit.page("saved", saved_items(visit.worker, visit.query, visit.cursor))


@get("/following")
async def following(request: AnyRequest) -> HtmlResponse:
    if not (visit := await _Visit.of(request, "newsfeed", limit=30)):
        return redirect(_PICKER)
    to_follow = None if visit.cursor else await whom_to_follow(visit.worker, visit.query)
    return visit.page("following", followed_people(visit.worker, visit.query, visit.cursor), to_follow=to_follow)


HANDLERS = [portal, newsfeed, notifications, saved, following]
