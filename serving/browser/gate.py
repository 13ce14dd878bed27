"""Admit a request that has a browser's key: from one of the key's origins, and within its address's limits."""

import logging
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any

from litestar import Request
from litestar.exceptions import PermissionDeniedException, TooManyRequestsException

from serving.browser.limits import ClientNames, RateLimit, subscriber_of
from suggestry.delivery.periodic import PeriodicTask, running_periodically
from suggestry.delivery.worker import NotReadyError, Worker
from suggestry.site.settings.browser import BrowserSettings
from suggestry.storage.keys import digest, origins_by_digest
from suggestry.storage.quotas import delete_expired

logger = logging.getLogger(__name__)


class BrowserGate:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._settings: BrowserSettings | None = None
        self._origins: dict[str, list[str]] = {}
        self._rate = RateLimit(worker.clock)
        self.client_names = ClientNames(worker.clock)

    @property
    def settings(self) -> BrowserSettings:
        """The last that could be read. The defaults never stand in, since they may list more columns."""
        if self._settings is None:
            raise NotReadyError("The settings cannot be read, as the service's log says.")
        return self._settings

    def running(self) -> AbstractAsyncContextManager[None]:
        return running_periodically(
            PeriodicTask("Reading the settings for browsers", self._load_settings),
            PeriodicTask("Expiring quotas", lambda: delete_expired(self._worker.home.state, self._worker.clock())),
        )

    def knows(self, origin: str) -> bool:
        """Whether any key is for this origin."""
        if not any(origin in origins for origins in self._origins.values()):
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

    def _load_origins(self) -> None:
        """A key's origins never change, and the worker knows which keys are revoked, so this only adds."""
        self._origins |= origins_by_digest(self._worker.db)


def address_of(request: Request[Any, Any, Any]) -> str:
    """The reader's address. Uvicorn has already put it in place of a trusted proxy's."""
    host = request.client.host if request.client else ""
    if (forwarded := request.headers.getall("x-forwarded-for", [])) and host not in ",".join(forwarded):
        _warn_of_unknown_proxy()
    return subscriber_of(host)


@cache
def _warn_of_unknown_proxy() -> None:
    logger.warning("A request came through a proxy that `serve --proxy` does not name. Its readers share one limit.")
