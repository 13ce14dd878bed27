"""Ids in URLs. An id may hold a slash, so routes match the path as it was sent, and handlers decode the id."""

from urllib.parse import unquote

from litestar.exceptions import ValidationException
from litestar.types import ASGIApp, Receive, Scope, Send

from suggestry.ingest.rows.cells import MAX_ID_CHARACTERS


def route_on_raw_path(app: ASGIApp) -> ASGIApp:
    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if raw := scope.get("raw_path"):
            scope["path"] = raw.partition(b"?")[0].decode(errors="replace")
        await app(scope, receive, send)

    return routed


def decode_id(segment: str) -> str:
    if len(text := unquote(segment)) > MAX_ID_CHARACTERS:
        raise ValidationException(f"An id has from 1 to {MAX_ID_CHARACTERS:,} characters.")
    return text
