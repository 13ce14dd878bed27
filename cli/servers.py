"""`serve`, `ui` and `keys`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from cli.output import say

commands = typer.Typer()
keys = typer.Typer(help="Manage API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

LOOPBACK = "127.0.0.1"
API_PORT, UI_PORT = 8000, 3000

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]

_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "timed"}},
    "root": {"handlers": ["stderr"], "level": "INFO"},
}


class KeyScope(StrEnum):
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@commands.command()
def serve(host: Host = LOOPBACK, port: Port = API_PORT, workers: Annotated[int, typer.Option(min=1)] = 1) -> None:
    """Serve the live release over HTTP."""
    import uvicorn

    from cli.processes import require_free_port
    from suggestry.home import HOME_VARIABLE, Home

    require_free_port(host, port)
    os.environ[HOME_VARIABLE] = str(Home().path)
    # No access log: URLs name users, and a client may put its key in one by mistake.
    uvicorn.run(
        "serving.app:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,
        log_config=_LOGGING,
    )


@commands.command()
def ui(host: Host = LOOPBACK, port: Port = UI_PORT) -> None:
    """Start the Dagster UI, with the daemon that runs the sensors and the schedule."""
    from cli.processes import require_free_port
    from cli.webserver import serve_ui
    from suggestry.home import Home

    require_free_port(host, port)
    serve_ui(Home(), host, port, lambda: say(f"The Dagster UI is at http://{host}:{port}. Ctrl-C stops it."))


@keys.command()
def create(
    scope: Annotated[KeyScope, typer.Option(help="Each scope includes those before it.")],
    name: Annotated[str, typer.Option(help="What the key is for.")] = "",
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from suggestry.home import Home
    from suggestry.keys import Scope, create_key

    with Home().state.write() as db:
        key = create_key(db, Scope(scope), name)
    print(key)
