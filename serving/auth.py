"""API keys, as bearer tokens."""

from typing import Any

from litestar.connection import ASGIConnection
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException
from litestar.handlers import BaseRouteHandler

from suggestry.keys import Scope


def needs(needed: Scope) -> dict[str, Any]:
    """The options of a route that takes a key with this scope."""

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        scheme, _space, key = connection.headers.get("authorization", "").partition(" ")
        scope = connection.app.state.worker.scope_of(key.strip()) if scheme.lower() == "bearer" else None
        if scope is None:
            detail = "Send a valid key as `Authorization: Bearer KEY`. `suggestry keys create` makes one."
            raise NotAuthorizedException(detail, headers={"WWW-Authenticate": "Bearer"})
        if not scope.includes(needed):
            raise PermissionDeniedException(f"This needs a key with the {needed} scope.")

    return {"guards": [guard], "security": [{"key": []}], "tags": [needed.value]}
