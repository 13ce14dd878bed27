"""The limits on a request's body, which hold on every route."""

from typing import Any

from litestar import Request
from litestar.exceptions import ClientException

MAX_BODY_BYTES = 2_000_000
MAX_DEPTH = 100
_TOO_DEEP = f"A body's JSON may be nested {MAX_DEPTH} deep."


class LimitedRequest(Request[Any, Any, Any]):
    """A request whose JSON is shallow enough for any code that recurses through it."""

    async def json(self) -> Any:
        try:
            document = await super().json()
        except RecursionError:
            raise ClientException(_TOO_DEEP) from None
        level = [document]
        for _ in range(MAX_DEPTH + 1):
            containers = [each for each in level if type(each) is dict or type(each) is list]
            if not containers:
                return document
            level = [value for each in containers for value in (each.values() if type(each) is dict else each)]
        raise ClientException(_TOO_DEEP)
