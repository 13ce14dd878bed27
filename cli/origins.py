"""Keeps other sites' pages away from the Dagster UI, which has no login and can approve a release."""

from ipaddress import ip_address

import httpx
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from suggestry.storage.notices import NoticeSettings

_ADVICE = "If the UI is behind a proxy, set `ui_url` under [notices] to the proxy's address, and restart it."


class OwnOriginOnly:
    """ASGI middleware. The UI's own addresses are the one that it listens on, and `notices.ui_url`."""

    def __init__(self, app: ASGIApp, host: str, settings: NoticeSettings) -> None:
        self._app, self._names = app, {"localhost", host.lower()}
        # With the UI on another port, the default address may well be another program's.
        self._proxy = _parse(settings.ui_url) if settings.ui_url != NoticeSettings().ui_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and (objection := self._objection(HTTPConnection(scope))):
            app = PlainTextResponse(objection, 403) if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send)

    def _objection(self, request: HTTPConnection) -> str | None:
        headers, method = request.headers, request.scope.get("method")
        asked, proxy = _parse(f"http://{headers.get('host', '')}"), self._proxy
        # Any other host name could be DNS rebinding: an attacker's name, pointed at this machine to pass as the same
        # origin.
        is_direct = asked and (asked[1] in self._names or _is_ip_address(asked[1]))
        if not (is_direct or (asked and proxy and asked[1] == proxy[1])):
            return f"The UI does not answer to this host name. {_ADVICE}"
        own = {each for each in (proxy, asked if is_direct else None) if each}
        is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        if ("origin" in headers and _parse(headers["origin"]) not in own) or (
            headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link
        ):
            return f"The UI takes no requests from other sites' pages. {_ADVICE}"
        # A GET from a link or an image sends no Origin header, and could carry a GraphQL mutation in its URL.
        if method in ("GET", "HEAD") and request.scope["path"].startswith("/graphql") and request.query_params:
            return "Send GraphQL by POST."
        return None


def _parse(url: str) -> tuple[str, str, int | None] | None:
    """A URL's origin: its scheme, its host and, unless it is the scheme's own, its port."""
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, ValueError):
        return None
    return (parsed.scheme, parsed.raw_host.decode(), parsed.port) if parsed.raw_host else None


def _is_ip_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
