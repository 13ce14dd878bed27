"""Admit a request that has a browser's key: from one of the key's origins, and within its address's limits."""

import logging
import math
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any

from litestar import Request
from litestar.exceptions import PermissionDeniedException, TooManyRequestsException

from serving.browser.limits import RateLimit, VisitorQuota, subscriber_of
from suggestry.data.kinds import GLANCES
from suggestry.delivery.periodic import PeriodicTask, running_periodically
from suggestry.delivery.portal.tokens import WidgetShowing
from suggestry.delivery.worker import NotReadyError, Worker
from suggestry.ingest.posts.writing import PostedEvent
from suggestry.site.settings.browser import BrowserSettings
from suggestry.storage.keys import digest, origins_by_digest

logger = logging.getLogger(__name__)


class BrowserGate:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._settings: BrowserSettings | None = None
        self._origins: dict[str, list[str]] = {}
        self._rate = RateLimit(worker.clock)
        # Apart, so that the many impressions do not push the reads out.
        self._readers, self._onlookers = VisitorQuota(worker.clock), VisitorQuota(worker.clock)
        self._participants = VisitorQuota(worker.clock, math.inf)

    @property
    def settings(self) -> BrowserSettings:
        """The last that could be read. The defaults never stand in, since they may list more columns."""
        if self._settings is None:
            raise NotReadyError("The settings cannot be read, as the service's log says.")
        return self._settings

    def running(self) -> AbstractAsyncContextManager[None]:
        return running_periodically(PeriodicTask("Reading the settings for browsers", self._load_settings))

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
        if wait := self._rate.spend(_address_of(request), requests, most):
            detail = f"An address may make {most:,} requests a minute."
            raise TooManyRequestsException(detail, headers={"Retry-After": str(wait)})

    def counted(
        self, request: Request[Any, Any, Any], reports: list[tuple[WidgetShowing, PostedEvent]]
    ) -> list[PostedEvent]:
        """The events of members, and of the visitors who are within their address's quota.

        A click counts whenever its list counts in an experiment, which `may_count` has limited already. Otherwise the
        variant that shows neighbours the same items would lose the most clicks.
        """
        address, most = _address_of(request), self.settings.visitors_per_address

        def counts(event: PostedEvent) -> bool:
            quota = self._readers if event.event in GLANCES else self._onlookers
            return event.visitor_id is None or quota.admits(address, event.item_id, str(event.visitor_id), most)

        return [event for shown, event in reports if counts(event) or (shown.in_experiment and event.event == "click")]

    def may_count(self, request: Request[Any, Any, Any], visitor_id: str) -> Callable[[int], bool]:
        """For `Query.may_count`. An address has one quota for the whole of an experiment, so patience gains nothing."""
        most = self.settings.visitors_per_address
        return lambda experiment: self._participants.admits(_address_of(request), experiment, visitor_id, most)

    def _load_settings(self) -> None:
        self._settings = self._worker.home.section("browser", BrowserSettings)

    def _load_origins(self) -> None:
        """A key's origins never change, and the worker knows which keys are revoked, so this only adds."""
        self._origins |= origins_by_digest(self._worker.db)


def _address_of(request: Request[Any, Any, Any]) -> str:
    """Uvicorn has put the reader's address in place of that of a proxy that it trusts."""
    host = request.client.host if request.client else ""
    if (forwarded := request.headers.getall("x-forwarded-for", [])) and host not in ",".join(forwarded):
        _warn_of_unknown_proxy()
    return subscriber_of(host)


@cache
def _warn_of_unknown_proxy() -> None:
    logger.warning("A request came through a proxy that `serve --proxy` does not name. Its readers share one limit.")
