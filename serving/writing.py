"""The routes that need a key to write. A 2xx means that the change is on disk, and in every worker's next response."""

import asyncio
import logging
from functools import partial
from typing import Any

from litestar import delete, post, put, route
from litestar.datastructures import State
from litestar.params import FromPath, JSONBody
from sqlalchemy import Connection

from serving.auth import needs
from serving.context import AnyRequest, worker_of
from serving.protocol import decode_id
from suggestry.core.errors import SuggestryError
from suggestry.data.kinds import EventSettings
from suggestry.data.tables import ITEMS, USERS
from suggestry.ingest.posts.updates import checked_items, checked_update
from suggestry.ingest.posts.writing import (
    PostedEvent,
    Receipt,
    checked_follow,
    checked_join,
    refuse_misnamed_keys,
    refuse_off_scale,
    write_change,
)
from suggestry.privacy.requests import request_erasure
from suggestry.storage.keys import Scope

_FOLLOW = "/users/{user_id:str}/follows/{followed_id:str}"
_WRITE = needs(Scope.WRITE)
_UPDATE: dict[str, Any] = _WRITE | {"http_method": ["PUT", "PATCH"], "status_code": 204}

logger = logging.getLogger(__name__)


@post("/events", summary="Record events, all or none. Safe to retry", status_code=200, **_WRITE)
async def post_events(request: AnyRequest, data: JSONBody[list[PostedEvent]]) -> Receipt:
    """A row needs a `user_id` or a `visitor_id`. Its `timestamp` is ISO 8601 or an epoch, and is now by default.

    Give an event about a list's item that list's `trace_token`. The `event` is `view`, `click`, `finish`,
    `convert`, `like`, `save`, `rate`, `dismiss`, `displayed`, `in_view`, or another of the introduction's kinds.
    """
    refuse_misnamed_keys(await request.json())
    if any(row.rating is not None for row in data):
        settings = await asyncio.to_thread(_event_settings, request.app.state)
        refuse_off_scale(data, settings.rating_scale, settings.names)
    return await worker_of(request).post_events(data)


def _event_settings(state: State) -> EventSettings:
    """The `[events]` settings or, while the file cannot be read, the last that could be."""
    try:
        state.event_settings, state.settings_problem = state.worker.home.section("events", EventSettings), ""
    except (SuggestryError, OSError) as error:
        if state.get("settings_problem") != str(error):
            logger.warning("Ratings are checked as they were before. %s", error)
        state.settings_problem = str(error)
    return state.get("event_settings") or EventSettings()


@route("/items", summary="Set many items (PUT), or some of their columns (PATCH), all or none", **_UPDATE)
async def items(request: AnyRequest, data: JSONBody[list[dict[str, Any]]]) -> None:
    """Each has an `item_id`, and the columns that `PUT /v1/items/{item_id}` takes."""
    updates = await asyncio.to_thread(checked_items, data, whole=request.method == "PUT")
    worker = worker_of(request)

    def write(db: Connection) -> None:
        now = worker.clock()
        for update in updates:
            write_change(db, update, now)

    await worker.write(write)


@route("/items/{item_id:str}", summary="Set an item (PUT), or some of its columns (PATCH)", **_UPDATE)
async def item(request: AnyRequest, item_id: FromPath[str], data: JSONBody[dict[str, Any]]) -> None:
    """The standard columns are `title`, `text`, `authors`, `author_ids`, `canonical_id`, `tags`, `categories`,
    `source`, `language`, `published`, `url`, `hidden`, `image` and `embedding`. Others are served as `metadata`.

    `PUT` empties the standard columns that it leaves out, except `hidden`.
    """
    await worker_of(request).post(checked_update(ITEMS, decode_id(item_id), data, whole=request.method == "PUT"))


@route("/users/{user_id:str}", summary="Set a user (PUT), or some of their columns (PATCH)", **_UPDATE)
async def user(request: AnyRequest, user_id: FromPath[str], data: JSONBody[dict[str, Any]]) -> None:
    """The standard columns are `discipline`, `interests`, `language` and `email`. `PUT` empties those that it leaves
    out. Others, such as `tier`, are kept as text for rules' `readers` conditions, and never reach a browser.
    """
    await worker_of(request).post(checked_update(USERS, decode_id(user_id), data, whole=request.method == "PUT"))


@put(
    "/users/{user_id:str}/visitors/{visitor_id:str}",
    summary="Say that a visitor is this user",
    status_code=204,
    **_WRITE,
)
async def join_visitor(request: AnyRequest, user_id: FromPath[str], visitor_id: FromPath[str]) -> None:
    worker = worker_of(request)
    await worker.post(checked_join(decode_id(user_id), decode_id(visitor_id), worker.clock()))


@put(_FOLLOW, summary="Follow a user", status_code=204, **_WRITE)
async def follow_user(request: AnyRequest, user_id: FromPath[str], followed_id: FromPath[str]) -> None:
    worker = worker_of(request)
    await worker.post(checked_follow(decode_id(user_id), decode_id(followed_id), worker.clock()))


@delete(_FOLLOW, summary="Stop following a user", **_WRITE)
async def unfollow_user(request: AnyRequest, user_id: FromPath[str], followed_id: FromPath[str]) -> None:
    worker = worker_of(request)
    await worker.post(checked_follow(decode_id(user_id), decode_id(followed_id), worker.clock(), removed=True))


@delete(
    "/users/{user_id:str}",
    summary="Erase a user: from responses at once, and from files by the next run",
    **needs(Scope.ADMIN),
)
async def erase_user(request: AnyRequest, user_id: FromPath[str]) -> None:
    await worker_of(request).write(partial(request_erasure, user_id=decode_id(user_id)))


HANDLERS = [post_events, items, item, user, join_visitor, erase_user, follow_user, unfollow_user]
