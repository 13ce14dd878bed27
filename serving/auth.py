"""API keys, as bearer tokens."""

from typing import Any

from litestar import Request
from litestar.exceptions import NotAuthorizedException, PermissionDeniedException

from serving.context import AnyRequest, gate_of, worker_of
from serving.queries import refuse_parameters
from suggestry.storage.keys import Scope, digest, holder_of


def needs(needed: Scope, *parameters: str) -> dict[str, Any]:
    """The options of a route that takes a key with this scope. Unless it is a list, it takes only these parameters."""

    # A hook and not a guard, because Litestar copies the whole handler for each guard of each request.
    async def authorize(connection: Request[Any, Any, Any]) -> None:
        header = next((value for name, value in connection.scope["headers"] if name == b"authorization"), b"")
        scheme, _, key = header.decode("latin-1").partition(" ")
        scope = connection.app.state.worker.scope_of(key.strip()) if scheme.lower() == "bearer" else None
        if scope is None:
            detail = "Send a valid key as `Authorization: Bearer KEY`. `suggestry keys create` makes one."
            raise NotAuthorizedException(detail, headers={"WWW-Authenticate": "Bearer"})
        if not scope.includes(needed):
            raise PermissionDeniedException(f"This needs a key with the {needed} scope.")
        if needed is Scope.BROWSER:
            connection.state.is_browser = scope is Scope.BROWSER
            if scope is Scope.BROWSER:
                gate_of(connection).admit(connection, key.strip())
        if needed is not Scope.READ:  # Lists check their own. A `?dry_run=true` must not be passed over.
            refuse_parameters(connection, *parameters)

    return {"before_request": authorize, "security": [{"key": [needed.value]}]}


async def caller(request: AnyRequest) -> str:
    """The number and name of the request's key, as `suggestry keys list` shows them."""
    key = request.headers["authorization"].partition(" ")[2].strip()
    return await worker_of(request).read(lambda db: holder_of(db, digest(key)))
