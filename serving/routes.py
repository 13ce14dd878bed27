"""The routes."""

from typing import Annotated

from litestar import Router, get
from litestar.datastructures import State
from litestar.exceptions import NotFoundException, ServiceUnavailableException
from litestar.params import FromPath, QueryParameter

from serving.auth import requires
from serving.paths import decode_id
from serving.responses import RecommendationList, WholeResource
from suggestry.data.tables import ANYONE
from suggestry.keys import Scope
from suggestry.models.base import DEPTH
from suggestry.releases.release import Release


@get("/users/{user_id:str}/recommendations", summary="A user's recommendations")
async def recommendations(
    state: State, user_id: FromPath[str], limit: Annotated[int, QueryParameter(ge=1, le=DEPTH)] = 10
) -> RecommendationList:
    release, user = _release(state), decode_id(user_id)
    known = release.knows(user)
    return RecommendationList.of(
        release.recommendations(user if known else ANYONE, limit), release.id, fallback=not known
    )


@get("/items/{item_id:str}", summary="An item", raises=[NotFoundException])
async def item(state: State, item_id: FromPath[str]) -> WholeResource:
    if not (found := _release(state).item(decode_id(item_id))):
        raise NotFoundException("There is no such item.")
    return WholeResource.of(found)


@get("/health", summary="Whether the process is up")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@get("/ready", summary="Whether a release is being served", raises=[ServiceUnavailableException])
async def ready(state: State) -> dict[str, str]:
    return {"status": "ready", "release": _release(state).id}


def _release(state: State) -> Release:
    release: Release | None = state.live.release
    if release is None:
        raise ServiceUnavailableException("No release is being served. Build one, and approve it.")
    return release


def routers() -> list[Router]:
    return [
        Router("/v1", route_handlers=[recommendations, item], guards=[requires(Scope.READ)], security=[{"key": []}]),
        Router("/", route_handlers=[health, ready]),
    ]
