"""The Litestar application."""

import gc
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar, Router
from litestar.datastructures import State
from litestar.types import ASGIApp

from serving import batch, links, operations, reading, writing
from serving.browser import feedback
from serving.browser.gate import BrowserGate, with_cors
from serving.console.router import console_router
from serving.metrics import timed
from serving.openapi.config import openapi_config
from serving.pages import feedback as page_feedback
from serving.pages import lists, profile, sign_in, subscriptions
from serving.pages.responses import as_page, as_page_or_problem
from serving.protocol import MAX_BODY_BYTES, LimitedRequest, route_on_raw_path
from serving.proxies import BehindProxies
from serving.static_files import static_file
from suggestry.delivery.upkeep import running
from suggestry.delivery.worker import Worker
from suggestry.site.home import Home


@asynccontextmanager
async def _rare_collections(_: Litestar) -> AsyncIterator[None]:
    """Make garbage collections rare. Requests leave almost no cycles, and a full collection takes tens of ms."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000)
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()


def create_app(home: Home | None = None, clock: Callable[[], float] = time.time) -> ASGIApp:
    worker = Worker(home or Home(), clock)
    gate = BrowserGate(worker)
    pages = (sign_in, lists, profile, page_feedback, subscriptions)
    app = Litestar(
        [
            Router("/v1", route_handlers=[*reading.HANDLERS, *writing.HANDLERS, *batch.HANDLERS, *feedback.HANDLERS]),
            *operations.HANDLERS,
            *links.HANDLERS,
            static_file,
            Router(
                "/",
                route_handlers=[handler for module in pages for handler in module.HANDLERS],
                exception_handlers={Exception: as_page},
                include_in_schema=False,
            ),
            console_router(),
        ],
        state=State({"worker": worker, "gate": gate}),
        lifespan=[lambda _: running(worker), lambda _: gate.running(), _rare_collections],
        request_class=LimitedRequest,
        request_max_body_size=MAX_BODY_BYTES,
        exception_handlers={Exception: as_page_or_problem},
        openapi_config=openapi_config(),
        logging_config=None,
    )
    return timed(route_on_raw_path(with_cors(app, gate)))


def create_app_behind_proxies() -> BehindProxies:
    """The app for a server that leaves `X-Forwarded-For` to it."""
    return BehindProxies(create_app())
