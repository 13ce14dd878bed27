"""API keys, as bearer tokens."""

from typing import Any

from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from serving.context import AnyRequest, gate_of, worker_of
from serving.queries import refuse_parameters
from suggestry.storage.keys import Scope, digest, holder_of


def needs(needed: Scope, *parameters: str) -> dict[str, Any]:
    """The options of a route that takes a key with this scope. Unless it is a list, it takes only these parameters."""

    # A hook and not a guard, because Litestar copies the whole handler for each guard of each request.
    async def authorize(request: AnyRequest) -> None:
        key = _bearer_key(request)
        if not key or (scope := worker_of(request).scope_of(key)) is None:
            detail = "Send a valid key as `Authorization: Bearer KEY`. `suggestry keys create` makes one."
            raise NotAuthorizedException(detail, headers={"WWW-Authenticate": "Bearer"})
        if not scope.includes(needed):
            raise PermissionDeniedException(f"This needs a key with the {needed} scope.")
        if needed is Scope.BROWSER:
            request.scope["state"]["is_browser"] = scope is Scope.BROWSER
            if scope is Scope.BROWSER:
                gate_of(request).admit(request, key)
        if needed is not Scope.READ:  # Lists check their own. A `?dry_run=true` must not be passed over.
            refuse_parameters(request, *parameters)

    return {"before_request": authorize, "security": [{"key": [needed.value]}]}


def is_from_browser(request: AnyRequest) -> bool:
    """Whether a request to a route that takes a browser's key came with one."""
    return bool(request.scope["state"]["is_browser"])


async def caller(request: AnyRequest) -> str:
    """The number and name of the request's key, as `suggestry keys list` shows them."""
    return await worker_of(request).read(lambda db: holder_of(db, digest(_bearer_key(request))))


def _bearer_key(request: AnyRequest) -> str:
    header = next((value for name, value in request.scope["headers"] if name == b"authorization"), b"")
    scheme, _, key = header.decode("latin-1").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""
