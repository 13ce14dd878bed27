"""Ids in URLs. An id may hold a slash, so routes match the path as it was sent, and handlers decode the id."""

from urllib.parse import unquote

from litestar.types import ASGIApp, Receive, Scope, Send


def route_on_raw_path(app: ASGIApp) -> ASGIApp:
    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if raw := scope.get("raw_path"):
            scope["path"] = raw.partition(b"?")[0].decode(errors="replace")
        await app(scope, receive, send)

    return routed


def decode_id(segment: str) -> str:
    return unquote(segment)
