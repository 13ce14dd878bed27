"""`serve`, `ui`, `up` and `keys`."""

import os
import tempfile
from contextlib import suppress
from enum import StrEnum
from ipaddress import ip_network
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cli.output import AsJson, print_json, print_table, say
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    from suggestry.site.home import Home

commands = typer.Typer()
keys = typer.Typer(help="Manage API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

LOOPBACK = "127.0.0.1"
API_PORT, UI_PORT = 8000, 3000
_KEEP_ALIVE_SECONDS = 620
"""Load balancers reuse a connection for up to ten minutes, and answer 502 if the service closes it as they do."""

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]
Workers = Annotated[int, typer.Option(min=1, help="How many processes answer requests.")]
Proxies = Annotated[
    list[str] | None,
    typer.Option(
        "--proxy",
        help="The address or network of a proxy whose X-Forwarded-For is believed. Repeat it for each.",
        show_default=LOOPBACK,
        parser=ip_network,
        metavar="NETWORK",
    ),
]
KeepAlive = Annotated[
    int,
    typer.Option(min=1, metavar="SECONDS", help="How long an idle connection stays open. Outlast your load balancer."),
]


class KeyScope(StrEnum):
    BROWSER = "browser"
    READ = "read"
    EDITOR = "editor"
    WRITE = "write"
    ADMIN = "admin"


@commands.command()
def serve(
    host: Host = LOOPBACK,
    port: Port = API_PORT,
    workers: Workers = 1,
    proxies: Proxies = None,
    keep_alive: KeepAlive = _KEEP_ALIVE_SECONDS,
) -> None:
    """Serve the live release over HTTP."""
    import uvicorn

    from cli.processes import require_free_port
    from serving.logs import LOGGING
    from serving.proxies import TRUSTED_VARIABLE
    from suggestry.site.home import HOME_VARIABLE, Home

    require_free_port(host, port)
    _check_queries(Home())
    with tempfile.TemporaryDirectory(prefix="suggestry-metrics-") as metrics:
        # Workers add up their metrics through files.
        os.environ |= {HOME_VARIABLE: str(Home().path)} | ({"PROMETHEUS_MULTIPROC_DIR": metrics} if workers > 1 else {})
        # No access log: URLs name users, and a client may put its key in one by mistake.
        options: dict[str, Any] = {"access_log": False, "log_config": LOGGING, "timeout_worker_healthcheck": 60}
        options["timeout_keep_alive"] = keep_alive
        if proxies:
            os.environ[TRUSTED_VARIABLE] = ",".join([LOOPBACK, *map(str, proxies)])
        app = "serving.app:create_app_behind_proxies"
        uvicorn.run(app, factory=True, proxy_headers=False, host=host, port=port, workers=workers, **options)


def _check_queries(home: "Home") -> None:
    """Validate the continuous queries now, so that a mistake is not left to a worker's log."""
    from suggestry.site.settings.streams import StreamSettings

    for path in home.section("streams", StreamSettings).queries.values():
        from suggestry.stream.plan import load_plan

        load_plan(home.path / path)


@commands.command()
def ui(host: Host = LOOPBACK, port: Port = UI_PORT) -> None:
    """Start the Dagster UI, with the daemon that runs the sensors and the schedule."""
    from cli.processes import require_free_port
    from cli.webserver import serve_ui
    from suggestry.site.home import Home

    require_free_port(host, port)
    serve_ui(Home(), host, port, lambda: say(f"The Dagster UI is at http://{host}:{port}. Ctrl-C stops it."))


@commands.command()
def up(
    host: Host = LOOPBACK,
    port: Port = API_PORT,
    workers: Workers = 1,
    proxies: Proxies = None,
    keep_alive: KeepAlive = _KEEP_ALIVE_SECONDS,
    ui_host: Annotated[str, typer.Option(help="The address of the Dagster UI, which has no login.")] = LOOPBACK,
    ui_port: Port = UI_PORT,
) -> None:
    """Run a whole site on this machine: `serve`, and `ui` with its daemon."""
    from cli.daemon import watched_ui
    from cli.processes import interrupt_on_signals, python_module, require_free_port
    from suggestry.site.home import Home

    if port == ui_port:
        raise typer.BadParameter("The service and the Dagster UI each need a port of their own.")
    require_free_port(host, port)
    require_free_port(ui_host, ui_port, "--ui-port or --ui-host")
    options = ["--host", host, "--port", port, "--workers", workers, "--keep-alive", keep_alive]
    options += [f"--proxy={each}" for each in proxies or ()]
    interrupt_on_signals()
    with (
        suppress(KeyboardInterrupt),
        watched_ui(Home(), ui_host, ui_port),
        python_module("cli", "serve", *options) as service,
    ):
        raise SuggestryError(f"The service stopped with status {service.wait()}.")


@keys.command()
def create(
    scope: Annotated[
        KeyScope, typer.Option(help="Each includes those before it, but `editor` opens only the console's rules.")
    ],
    name: Annotated[str, typer.Option(help="What the key is for.")] = "",
    origins: Annotated[
        list[str] | None,
        typer.Option(
            "--origin", help="A site on which a browser's key works, such as https://example.org. Repeatable."
        ),
    ] = None,
    client: Annotated[
        str | None, typer.Option(help="Hold an editor's key to the rules of one client, or a family such as 'daily-*'.")
    ] = None,
) -> None:
    """Print a new key. Only its hash is stored, so it cannot be shown again."""
    from suggestry.recommend.rules.actions import check_family
    from suggestry.site.home import Home
    from suggestry.storage.keys import Scope, create_key

    if client is not None:
        check_family(client)
    with Home().state.write() as db:
        key = create_key(db, Scope(scope), name, origins or (), client)
    print(key)


@keys.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the keys, by number."""
    from suggestry.site.home import Home
    from suggestry.storage.keys import list_keys

    with Home().state.read() as db:
        found = list_keys(db)
    if as_json:
        print_json({"keys": found})
    else:
        rows = [
            (
                each["id"],
                each["scope"],
                each["at"],
                "revoked" * each["revoked"],
                each["name"],
                each["origins"] or each["client"] or "",
            )
            for each in found
        ]
        print_table(["Key", "Scope", "Made (UTC)", "", "Name", "Held to"], rows, wrap=["Name", "Held to"])


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="Its number in `keys list`, or the key itself.")]) -> None:
    """Revoke a key. Running services refuse it within a second."""
    from suggestry.site.home import Home
    from suggestry.storage.keys import revoke_key

    with Home().state.write() as db:
        revoke_key(db, key)
    say("The key is revoked.")
