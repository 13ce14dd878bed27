"""The type of a request, and the parts of the service that it reaches."""

import asyncio
from typing import Any, cast

from litestar import Request

from serving.browser.gate import BrowserGate
from suggestry.delivery.portal.links import Links
from suggestry.delivery.worker import Worker

AnyRequest = Request[Any, Any, Any]


def worker_of(request: AnyRequest) -> Worker:
    worker: Worker = request.app.state["worker"]
    return worker


def gate_of(request: AnyRequest) -> BrowserGate:
    gate: BrowserGate = request.app.state["gate"]
    return gate


async def links_of(request: AnyRequest) -> Links:
    """The maker of signed links and tokens. It is loaded on first use, since it needs the database."""
    if not (links := request.app.state.get("links")):
        worker = worker_of(request)
        links = request.app.state["links"] = await asyncio.to_thread(Links.of, worker.home, worker.clock)
    return cast("Links", links)
