"""Dagster's web server, with the review and evaluation pages added, its code server and its daemon."""

import os
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from checks.review_page import pages
from cli.code_server import reloading_when_needed, watched_code_server
from cli.daemon import watched_daemon
from cli.origins import OwnOriginOnly
from cli.processes import interrupt_on_signals
from resources.dagster_internals import web_app
from resources.instance import open_instance
from serving.proxies import BehindProxies
from suggestry.site.home import HOME_VARIABLE, Home


def serve_ui(home: Home, host: str, port: int, on_start: Callable[[], None]) -> None:
    settings = home.settings  # A mistake in them reads better here than as a broken code location.
    folder = home.folder("dagster")
    os.environ |= {HOME_VARIABLE: str(home.path), "DAGSTER_HOME": str(folder)}
    # Dagster imports from the working folder first, where the user may have an `assets/` or a `definitions.py`.
    os.chdir(folder)
    interrupt_on_signals()
    with (
        suppress(KeyboardInterrupt),
        open_instance(home) as instance,
        reloading_when_needed(home, host, port),
        watched_code_server(home) as workspace,
        watched_daemon(home, instance, workspace),
        web_app(instance, workspace) as app,
    ):
        app.router.routes[:0] = pages(instance)
        on_start()
        guarded = BehindProxies(OwnOriginOnly(app, host, settings.notices))
        uvicorn.run(
            guarded, host=host, port=port, proxy_headers=False, log_level="warning", timeout_graceful_shutdown=2
        )
