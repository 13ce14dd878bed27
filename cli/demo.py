"""`demo`: a synthetic research library, taken from its files to a served release."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.building import running
from cli.output import say, stderr
from cli.processes import free_port, interrupt_on_signals, python_module
from cli.servers import API_PORT, LOOPBACK, UI_PORT
from suggestry.errors import SuggestryError

if TYPE_CHECKING:
    import polars as pl

    from cli.demo_site import Publisher
    from suggestry.home import Home
    from suggestry.synthetic.site import SyntheticSite

commands = typer.Typer()

_SITE_PORT = 8080
_SETTINGS = '[streams.queries]\ntaste = "taste.toml"\n\n[clients.taste]\nstream = "taste"\n'


@commands.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Start the service, a small site and the Dagster UI afterwards.")] = True,
    folder: Annotated[
        Path | None, typer.Option("--home", help="A new or empty folder.", show_default="a new temporary one")
    ] = None,
) -> None:
    """Generate a sample site in a home of its own, release it, and serve it."""
    from cli.demo_site import Publisher, with_pages
    from cli.demo_traffic import DAYS, EXPERIMENT, simulate_traffic
    from suggestry.home import Home
    from suggestry.keys import Scope, create_key
    from suggestry.synthetic.site import generate_site

    if folder and folder.exists() and any(folder.iterdir()):
        raise SuggestryError(f"{folder} is not empty. The demo needs a home of its own.")
    home = Home(folder or tempfile.mkdtemp(prefix="suggestry-demo-"))
    interrupt_on_signals()
    _declare_a_query(home)
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    site, origin = generate_site(end=today), f"http://{LOOPBACK}:{free_port(LOOPBACK, _SITE_PORT)}"
    site = replace(site, items=with_pages(site.items, origin))
    waiting, reader = _build(home, site, today)
    lists = simulate_traffic(home, site, until=time.time())
    say(f"Served {lists:,} lists to simulated readers over the last {DAYS} days, with an experiment running.")
    with home.state.write() as db:
        key = create_key(db, Scope.READ, "demo")
        browser_key = create_key(db, Scope.BROWSER, "The demo's site", [origin])
        write_key = create_key(db, Scope.WRITE, "The back end of the demo's site")
    say(f"\nTo use other commands on the demo:\n  export SUGGESTRY_HOME={home.path}")
    if serve:
        api = free_port(LOOPBACK, API_PORT)
        publisher = Publisher(origin, site.items, reader, f"http://{LOOPBACK}:{api}", browser_key, write_key)
        _serve(home, publisher, api, waiting, key)
    else:
        say(f"  suggestry review {waiting}\n  suggestry ui\n  suggestry serve\n{_curl(API_PORT, reader, key)}")
        say(f"  suggestry link --admin\n  suggestry link {reader}\n  suggestry email --preview --user {reader}")
        say(f"  suggestry stream {home.path / 'taste.toml'}\n  suggestry experiments show {EXPERIMENT}")


def _declare_a_query(home: "Home") -> None:
    """Declare the standard continuous query. Few readers rate, so it learns from what they do as well."""
    from suggestry.stream.plan import template

    (home.folder() / "taste.toml").write_text(template().replace("# implied =", "implied ="), "utf-8")
    (home.path / "suggestry.toml").write_text(_SETTINGS)


def _build(home: "Home", site: "SyntheticSite", today: datetime) -> tuple[str, str]:
    """Release all but the last three days, and then build with those. Returns that candidate, and a user to try."""
    import polars as pl

    from suggestry.releases.publishing import approve

    say(f"Generated a synthetic research library: {site.users.height:,} readers and {site.items.height:,} papers.")
    is_recent = pl.col("timestamp") >= today - timedelta(days=3)
    _import(home, events=site.events.filter(~is_recent), items=site.items, users=site.users, follows=site.follows)
    with running(home) as runner:
        first = runner.run().candidate
        approve(home, first, who="demo", why="The demo's first release.")
        runner.publish()
    say(f"Built, checked and released {first}.")

    _import(home, events=site.events.filter(is_recent))
    with running(home) as runner:
        second = runner.run()
    say(f"Added three more days. {second.summary}")
    return second.candidate, site.events.filter(is_recent, event="save")["user_id"][0]


def _import(home: "Home", **tables: "pl.DataFrame") -> None:
    from suggestry.data.tables import TABLES
    from suggestry.ingest.files import import_files

    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            rows.write_parquet(path := Path(folder, f"synthetic-{name}.parquet"))
            import_files(home, TABLES[name], [path])


def write_addresses(home: "Home", api: int, ui: int) -> None:
    """Make links lead to the ports that the servers got, which are not the usual ones if those were taken."""
    mail, notices = f'public_url = "http://{LOOPBACK}:{api}"', f'ui_url = "http://{LOOPBACK}:{ui}"'
    (home.path / "suggestry.toml").write_text(f"{_SETTINGS}\n[mail]\n{mail}\n\n[notices]\n{notices}\n")


def _serve(home: "Home", publisher: "Publisher", api: int, waiting: str, key: str) -> None:
    import httpx

    from suggestry.clients.links import Links
    from suggestry.home import HOME_VARIABLE

    reader, ui = publisher.member, free_port(LOOPBACK, UI_PORT)
    write_addresses(home, api, ui)
    log = home.path / "servers.log"
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(publisher.serving())
        options = {
            "env": os.environ | {HOME_VARIABLE: str(home.path)},
            "stdout": stack.enter_context(log.open("wb")),
            "stderr": subprocess.STDOUT,
        }
        servers = [
            stack.enter_context(python_module("cli", command, "--port", port, **options))
            for command, port in (("serve", api), ("ui", ui))
        ]

        def pause() -> None:
            time.sleep(0.25)
            if any(server.poll() is not None for server in servers):
                raise SuggestryError(f"A server has stopped. See {log}.")

        def answers(url: str) -> bool:
            with suppress(httpx.TransportError):
                return httpx.get(url, trust_env=False).is_success
            return False

        with stderr.status("Starting the API and the Dagster UI"):
            while not (answers(f"http://{LOOPBACK}:{api}/ready") and answers(f"http://{LOOPBACK}:{ui}/server_info")):
                pause()
        say(f"\nThe console:    {Links.of(home).for_admin()}")
        say(f"The widget:     {publisher.origin}")
        say(f"The portal:     {Links.of(home).for_admin()}?to=readers")
        say(f"As a reader:    {Links.of(home).to_portal(reader)}")
        say(f"The pipeline:   http://{LOOPBACK}:{ui}/locations/suggestry/asset-groups/release")
        say(f"The candidate:  http://{LOOPBACK}:{ui}/review/{waiting}")
        say(f"The API:        http://{LOOPBACK}:{api}/schema")
        say(f"{_curl(api, reader, key)}\n\nCtrl-C stops the demo.")
        while True:
            pause()
    say("\nStopped.")


def _curl(port: int, reader: str, key: str) -> str:
    return f'  curl -H "Authorization: Bearer {key}" http://{LOOPBACK}:{port}/v1/users/{reader}/recommendations'
