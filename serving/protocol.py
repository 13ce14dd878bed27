"""Where the service departs from Litestar's handling of HTTP: the limits on a body, ids in paths, and plain replies."""

import gc
from typing import Any
from urllib.parse import unquote

import msgspec
from litestar import Request
from litestar.exceptions import ClientException, ValidationException
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Receive, Scope, Send

from suggestry.ingest.rows.cells import MAX_ID_CHARACTERS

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
        for _ in range(MAX_DEPTH):
            # This gives all that a level's lists and objects hold, without a Python loop over a large post's values.
            if not (level := gc.get_referents(*level)):
                break
        if any(isinstance(each, dict | list) for each in level):
            raise ClientException(_TOO_DEEP)
        return document


def route_on_raw_path(app: ASGIApp) -> ASGIApp:
    """Match routes on the path as it was sent, since an id may hold an encoded slash. Handlers call `decode_id`."""

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if raw := scope.get("raw_path"):
            scope["path"] = raw.partition(b"?")[0].decode(errors="replace")
        await app(scope, receive, send)

    return routed


def decode_id(segment: str) -> str:
    if len(text := unquote(segment)) > MAX_ID_CHARACTERS:
        raise ValidationException(f"An id has from 1 to {MAX_ID_CHARACTERS:,} characters.")
    return text


class JsonReply(ASGIResponse):
    """Plain JSON, with none of the work on headers and cookies that Litestar's own responses do."""

    def __init__(self, content: object) -> None:
        self.body = msgspec.json.encode(content)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": False})
