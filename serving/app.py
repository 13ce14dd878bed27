"""The Litestar application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from litestar import Litestar
from litestar.datastructures import State
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ASGIApp

from serving.live import Live
from serving.paths import route_on_raw_path
from serving.problems import as_problem
from serving.routes import routers
from suggestry.home import Home


def create_app(home: Home | None = None) -> ASGIApp:
    live = Live(home or Home())

    @asynccontextmanager
    async def following(_: Litestar) -> AsyncIterator[None]:
        live.refresh()
        task = asyncio.create_task(live.follow())
        yield
        task.cancel()

    openapi = OpenAPIConfig(
        title="Suggestry",
        version=version("suggestry"),
        components=Components(security_schemes={"key": SecurityScheme(type="http", scheme="bearer")}),
        # Litestar's pages for browsing a schema load their scripts from other hosts.
        render_plugins=[JsonRenderPlugin(path=["/", "/openapi.json"])],
    )
    app = Litestar(
        routers(),
        state=State({"live": live}),
        lifespan=[following],
        exception_handlers={Exception: as_problem},
        openapi_config=openapi,
        logging_config=None,
    )
    return route_on_raw_path(app)
