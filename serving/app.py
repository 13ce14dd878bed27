"""The Litestar application."""

import gc
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.types import ASGIApp

from serving import batch, operations, reading, writing
from serving.bodies import MAX_BODY_BYTES, LimitedRequest
from serving.browser import feedback, readers, script
from serving.browser.cors import with_cors
from serving.browser.gate import BrowserGate
from serving.console.router import console_router
from serving.metrics import timed
from serving.openapi.config import openapi_config
from serving.pages import reader_links
from serving.pages.responses import as_page_or_problem
from serving.pages.router import pages_router
from serving.pages.sessions import PageService
from serving.paths import route_on_raw_path
from suggestry.delivery.upkeep import running
from suggestry.delivery.worker import Worker
from suggestry.site.home import Home


@asynccontextmanager
async def _rare_collections(_: Litestar) -> AsyncIterator[None]:
    """Requests leave almost no cycles, and a full collection over the libraries' objects is a pause of tens of ms."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000)
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()


def create_app(home: Home | None = None, clock: Callable[[], float] = time.time) -> ASGIApp:
    worker = Worker(home or Home(), clock)
    gate = BrowserGate(worker)
    app = Litestar(
        [
            Router("/v1", route_handlers=[*reading.HANDLERS, *writing.HANDLERS]),
            Router("/v1", route_handlers=[*batch.HANDLERS, *feedback.HANDLERS, *readers.HANDLERS]),
            *script.HANDLERS,
            *operations.HANDLERS,
            *reader_links.HANDLERS,
            pages_router(),
            console_router(),
        ],
        state=State({"worker": worker, "site": PageService(worker), "gate": gate}),
        lifespan=[lambda _: running(worker), lambda _: gate.running(), _rare_collections],
        request_class=LimitedRequest,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: as_page_or_problem},
        openapi_config=openapi_config(),
        logging_config=None,
    )
    return timed(route_on_raw_path(with_cors(app, gate)))
