"""The routes that need a `read` key."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
from litestar import get, post
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, JSONBody, QueryParameter
from litestar.response.base import ASGIResponse

from serving.auth import needs
from serving.context import AnyRequest, worker_of
from serving.metrics import count_list
from serving.protocol import JsonReply, decode_id
from serving.queries import ListOperation, ReadNextOperation, query_of, refuse_parameters
from suggestry.bundle.cards import Card, WholeItem
from suggestry.delivery import lists
from suggestry.recommend import people, routes
from suggestry.recommend.activity.windows import Window
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ListOf, Person
from suggestry.storage.keys import Scope

_READ = needs(Scope.READ)


def _list_of(resource: Any) -> dict[str, Any]:
    """The options of a route that returns a list."""
    described = {200: ResponseSpec(ListOf[resource], generate_examples=False, description="A page of the list.")}
    options = {"operation_class": ListOperation, "media_type": "application/json"}
    return _READ | options | {"responses": described}


_LIST = _list_of(Card)
_READ_NEXT: dict[str, Any] = _LIST | {"operation_class": ReadNextOperation}


class Visit(msgspec.Struct):
    item_ids: Annotated[list[str | int], msgspec.Meta(max_length=100, description="What the visitor has looked at.")]


@get("/users/{user_id:str}/recommendations", summary="A user's recommendations", **_READ_NEXT)
async def get_recommendations(request: AnyRequest, user_id: FromPath[str]) -> ASGIResponse:
    """The id may be a member's, a cookie's or a stranger's. Send the `trace_token` back with the reader's clicks."""
    return await _reply(request, routes.RECOMMENDATIONS, query_of(request, decode_id(user_id), own=("item_id",)))


@post("/recommendations", summary="Recommendations for an anonymous visit", status_code=200, **_LIST)
async def get_visit_recommendations(request: AnyRequest, data: JSONBody[Visit]) -> ASGIResponse:
    return await _reply(request, routes.VISIT, replace(query_of(request), item_ids=list(map(str, data.item_ids))))


@get("/items/{item_id:str}", summary="An item", **_READ)
async def get_item(request: AnyRequest, item_id: FromPath[str]) -> WholeItem:
    refuse_parameters(request)
    return worker_of(request).item(decode_id(item_id))


@get("/items/{item_id:str}/similar", summary="Items like this one", **_LIST)
async def get_similar_items(request: AnyRequest, item_id: FromPath[str]) -> ASGIResponse:
    return await _reply(request, routes.SIMILAR, replace(query_of(request), item_ids=[decode_id(item_id)]))


@get("/popular", summary="The most read items", **_LIST)
async def get_popular(
    request: AnyRequest,
    window: Annotated[Window | None, QueryParameter(description="Count only the reads of this last period.")] = None,
) -> ASGIResponse:
    return await _reply(request, routes.POPULAR, replace(query_of(request, own=("window",)), window=window))


@get("/trending", summary="Items that are read much more than before", **_LIST)
async def get_trending(request: AnyRequest) -> ASGIResponse:
    return await _reply(request, routes.TRENDING, query_of(request))


@get("/latest", summary="The newest items", **_LIST)
async def get_latest(request: AnyRequest) -> ASGIResponse:
    return await _reply(request, routes.LATEST, query_of(request))


@get("/search", summary="Items that match some words", **_LIST)
async def search_items(
    request: AnyRequest, q: Annotated[str, QueryParameter(min_length=1, max_length=1000)]
) -> ASGIResponse:
    query = query_of(request, own=("q",))
    return await _reply(request, routes.SEARCH, replace(query, words=q, filters=query.filters._replace(archive=True)))


@get("/users/{user_id:str}", summary="A user's discipline, interests and any columns of the site's own", **_READ)
async def get_user(request: AnyRequest, user_id: FromPath[str]) -> dict[str, Any]:
    refuse_parameters(request)
    live, user_id = worker_of(request).current().live, decode_id(user_id)
    return {"id": user_id, **live.profile(user_id)} | ({"metadata": own} if (own := live.own_columns(user_id)) else {})


@get("/users/{user_id:str}/who-to-follow", summary="Whom a user might follow", **_list_of(Person))
async def get_who_to_follow(request: AnyRequest, user_id: FromPath[str]) -> ASGIResponse:
    return await _reply(request, people.who_to_follow, query_of(request, decode_id(user_id)))


@get("/users/{user_id:str}/similar", summary="Users like this one", **_list_of(Person))
async def get_similar_users(request: AnyRequest, user_id: FromPath[str]) -> ASGIResponse:
    return await _reply(request, people.similar_users, query_of(request, decode_id(user_id)))


@get(
    "/users/{user_id:str}/notifications",
    summary="The items and people that those whom a user follows have acted on",
    **_list_of(dict[str, Any]),
)
async def get_notifications(request: AnyRequest, user_id: FromPath[str]) -> ASGIResponse:
    return await _reply(request, lists.notifications(worker_of(request)), query_of(request, decode_id(user_id)))


async def _reply(request: AnyRequest, route: lists.AnyRoute, query: Query) -> ASGIResponse:
    found = await lists.serve(worker_of(request), route, query, on_page=count_list)
    return JsonReply(found)


HANDLERS = [
    get_recommendations,
    get_visit_recommendations,
    get_item,
    get_similar_items,
    get_popular,
    get_trending,
    get_latest,
    search_items,
    get_user,
    get_who_to_follow,
    get_similar_users,
    get_notifications,
]
