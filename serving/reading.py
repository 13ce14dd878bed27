"""The routes that need a `read` key."""

import asyncio
from typing import Annotated, Any

import msgspec
from litestar import Request, get, post
from litestar.datastructures import State
from litestar.exceptions import NotFoundException, ValidationException
from litestar.openapi import ResponseSpec
from litestar.params import FromPath, JSONBody, QueryParameter
from litestar.response.base import ASGIResponse

from serving.auth import needs
from serving.metrics import count_list
from serving.paths import decode_id
from serving.queries import ListOperation, ask_of, refuse_parameters
from suggestry.keys import Scope
from suggestry.online import following, listing
from suggestry.online.lists import Listing, ListOf, Person
from suggestry.releases.cards import Card, WholeItem

AnyRequest = Request[Any, Any, Any]

_READ = needs(Scope.READ)


def _list_of(resource: Any) -> dict[str, Any]:
    """The options of a route that returns a list."""
    described = {200: ResponseSpec(ListOf[resource], generate_examples=False, description="A page of the list.")}
    options = {"operation_class": ListOperation, "raises": [ValidationException], "media_type": "application/json"}
    return _READ | options | {"responses": described}


_LIST = _list_of(Card)


class Visit(msgspec.Struct):
    item_ids: Annotated[list[str | int], msgspec.Meta(max_length=100, description="What the visitor has looked at.")]


@get("/users/{user_id:str}/recommendations", summary="A user's recommendations", **_LIST)
async def recommendations(request: AnyRequest, user_id: FromPath[str]) -> ASGIResponse:
    ask = ask_of(request, decode_id(user_id))
    found = await listing.recommendations(request.app.state.worker, ask)
    # Under load this lets all waiting requests make their lists before any is sent, which is kinder to the caches.
    await asyncio.sleep(0)
    return _reply("recommendations", found)


@post("/recommendations", summary="Recommendations for an anonymous visit", status_code=200, **_LIST)
async def visit(request: AnyRequest, state: State, data: JSONBody[Visit]) -> ASGIResponse:
    return _reply("visit", await listing.for_visit(state.worker, list(map(str, data.item_ids)), ask_of(request)))


@get("/items/{item_id:str}", summary="An item", raises=[NotFoundException], **_READ)
async def item(request: AnyRequest, state: State, item_id: FromPath[str]) -> WholeItem:
    refuse_parameters(request)
    return listing.item(state.worker, decode_id(item_id))


@get("/items/{item_id:str}/similar", summary="Items like this one", **_LIST)
async def similar(request: AnyRequest, state: State, item_id: FromPath[str]) -> ASGIResponse:
    return _reply("similar", await listing.similar_items(state.worker, decode_id(item_id), ask_of(request)))


@get("/popular", summary="The most read items", **_LIST)
async def popular(request: AnyRequest, state: State) -> ASGIResponse:
    return _reply("popular", listing.popular(state.worker, ask_of(request)))


@get("/trending", summary="Items that are read much more than before", **_LIST)
async def trending(request: AnyRequest, state: State) -> ASGIResponse:
    return _reply("trending", listing.trending(state.worker, ask_of(request)))


@get("/search", summary="Items that match some words", **_LIST)
async def search(
    request: AnyRequest, state: State, q: Annotated[str, QueryParameter(min_length=1, max_length=1000)]
) -> ASGIResponse:
    return _reply("search", await listing.search(state.worker, q, ask_of(request, own=("q",))))


@get("/users/{user_id:str}", summary="A user's discipline and interests", **_READ)
async def user(request: AnyRequest, state: State, user_id: FromPath[str]) -> dict[str, Any]:
    refuse_parameters(request)
    return {"id": decode_id(user_id), **listing.profile(state.worker, decode_id(user_id))}


@get("/users/{user_id:str}/who-to-follow", summary="Whom a user might follow", **_list_of(Person))
async def who_to_follow(request: AnyRequest, state: State, user_id: FromPath[str]) -> ASGIResponse:
    return _reply("who_to_follow", await following.who_to_follow(state.worker, ask_of(request, decode_id(user_id))))


@get("/users/{user_id:str}/similar", summary="Users like this one", **_list_of(Person))
async def similar_users(request: AnyRequest, state: State, user_id: FromPath[str]) -> ASGIResponse:
    return _reply("similar_users", await following.similar_users(state.worker, ask_of(request, decode_id(user_id))))


@get(
    "/users/{user_id:str}/notifications",
    summary="The items and people that those whom a user follows have acted on",
    **_list_of(dict[str, Any]),
)
async def notifications(request: AnyRequest, state: State, user_id: FromPath[str]) -> ASGIResponse:
    return _reply("notifications", await following.notifications(state.worker, ask_of(request, decode_id(user_id))))


def _reply(name: str, found: Listing) -> ASGIResponse:
    count_list(name, found)
    return ASGIResponse(body=msgspec.json.encode(found), media_type="application/json")


HANDLERS = [
    recommendations,
    visit,
    item,
    similar,
    popular,
    trending,
    search,
    user,
    who_to_follow,
    similar_users,
    notifications,
]
