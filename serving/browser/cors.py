"""CORS, for the widget's two routes and the origins of browsers' keys. No other route answers another origin."""

from litestar.datastructures import Headers, MutableScopeHeaders
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from serving.browser.gate import BrowserGate

_PATHS = frozenset({"/v1/lists", "/v1/feedback"})
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "86400",
}


def with_cors(app: ASGIApp, gate: BrowserGate) -> ASGIApp:
    """Litestar's own takes its origins once, at the start, and keys are made while the service runs."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers.from_scope(scope).get("origin") if scope.get("path") in _PATHS else None
        if not (origin and gate.knows(origin)):
            return await app(scope, receive, send)

        async def allow(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableScopeHeaders.from_message(message)
                headers["Access-Control-Allow-Origin"], headers["Vary"] = origin, "Origin"
            await send(message)

        is_preflight = scope.get("method") == "OPTIONS"
        return await (ASGIResponse(status_code=204, headers=_PREFLIGHT) if is_preflight else app)(scope, receive, allow)

    return answer
