"""Admit a request that has a browser's key: from one of the key's origins, and within its address's limits."""

import logging
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any

from litestar import Request
from litestar.datastructures import Headers
from litestar.exceptions import PermissionDeniedException, TooManyRequestsException
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from serving.browser.limits import ClientNames, RateLimit, subscriber_of
from suggestry.delivery.periodic import PeriodicTask, running_periodically
from suggestry.delivery.worker import NotReadyError, Worker
from suggestry.site.settings.browser import BrowserSettings
from suggestry.storage.keys import digest, origins_by_digest
from suggestry.storage.quotas import delete_expired

_CORS_PATHS = frozenset({"/v1/lists", "/v1/feedback"})
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "86400",
}

logger = logging.getLogger(__name__)


class BrowserGate:
    """One worker's copy of the `[browser]` settings and the keys' origins, with its counts for each address."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._settings: BrowserSettings | None = None
        self._origins: dict[str, list[str]] = {}
        self._rate = RateLimit(worker.clock)
        self.client_names = ClientNames(worker.clock)

    @property
    def settings(self) -> BrowserSettings:
        """The last settings that could be read. The defaults never stand in, since they may expose more columns."""
        if self._settings is None:
            raise NotReadyError("The settings cannot be read, as the service's log says.")
        return self._settings

    def running(self) -> AbstractAsyncContextManager[None]:
        return running_periodically(
            PeriodicTask("Reading the settings for browsers", self._load_settings, seconds=0.5),
            PeriodicTask("Expiring quotas", self._expire_quotas, seconds=5),
        )

    def knows(self, origin: str) -> bool:
        """Whether any key is for this origin."""
        if any(origin in origins for origins in self._origins.values()):
            return True
        self._load_origins()
        return any(origin in origins for origins in self._origins.values())

    def admit(self, request: Request[Any, Any, Any], key: str) -> None:
        if (hashed := digest(key)) not in self._origins:
            self._load_origins()
        if request.headers.get("origin") not in self._origins.get(hashed, ()):
            raise PermissionDeniedException("A browser's key works only from the origins that it was made for.")
        self.charge(request, 1)

    def charge(self, request: Request[Any, Any, Any], requests: int) -> None:
        most = self.settings.requests_per_minute
        if wait := self._rate.spend(address_of(request), requests, most):
            detail = f"An address may make {most:,} requests a minute. Every ten items or events count as one."
            raise TooManyRequestsException(detail, headers={"Retry-After": str(wait)})

    def _load_settings(self) -> None:
        self._settings = self._worker.home.section("browser", BrowserSettings)

    def _expire_quotas(self) -> bool:
        return delete_expired(self._worker.home.state, self._worker.clock())

    def _load_origins(self) -> None:
        """Add new keys. None needs removing, since origins never change and the worker refuses revoked keys."""
        self._origins |= origins_by_digest(self._worker.db)


def with_cors(app: ASGIApp, gate: BrowserGate) -> ASGIApp:
    """CORS for the widget's two routes. Litestar's middleware fixes its origins at the start, but keys come later."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        origin = Headers.from_scope(scope).get("origin") if scope.get("path") in _CORS_PATHS else None
        if not (origin and gate.knows(origin)):
            return await app(scope, receive, send)

        async def allow(message: Message) -> None:
            if message["type"] == "http.response.start":
                allowed = (b"access-control-allow-origin", origin.encode("latin-1"))
                message["headers"] = [*message["headers"], allowed, (b"vary", b"Origin")]
            await send(message)

        is_preflight = scope.get("method") == "OPTIONS"
        return await (ASGIResponse(status_code=204, headers=_PREFLIGHT) if is_preflight else app)(scope, receive, allow)

    return answer


def address_of(request: Request[Any, Any, Any]) -> str:
    """The reader's address. Uvicorn has already put it in place of a trusted proxy's."""
    host = request.client.host if request.client else ""
    if (forwarded := request.headers.getall("x-forwarded-for", [])) and host not in ",".join(forwarded):
        _warn_of_unknown_proxy()
    return subscriber_of(host)


@cache
def _warn_of_unknown_proxy() -> None:
    logger.warning("A request came through a proxy that `serve --proxy` does not name. Its readers share one limit.")
