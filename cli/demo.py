"""`demo`: a synthetic research library, taken from its files to a served release."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cli.building import running
from cli.output import say, stderr
from cli.processes import free_port, interrupt_on_signals
from cli.servers import API_PORT, LOOPBACK
from suggestry.core.errors import SuggestryError

if TYPE_CHECKING:
    import polars as pl

    from cli.demo_servers import Servers
    from cli.demo_site import Publisher
    from suggestry.data.synthetic.site import SyntheticSite
    from suggestry.site.home import Home

commands = typer.Typer()

_SITE_PORT = 8080
_TRENDING_PAPERS = 2
"""A build may put each in every reader's top ten. More would take up so much of it that `sameness` rightly blocks."""
_SETTINGS = '[streams.queries]\ntaste = "taste.toml"\n\n[clients.taste]\nstream = "taste"\n'


@commands.command()
def demo(
    serve: Annotated[bool, typer.Option(help="Start the service, a small site and the Dagster UI afterwards.")] = True,
    folder: Annotated[
        Path | None, typer.Option("--home", help="A new or empty folder.", show_default="a new temporary one")
    ] = None,
) -> None:
    """Generate a sample site in a home of its own, release it, and serve it."""
    from suggestry.site.home import Home

    if folder and folder.exists() and any(folder.iterdir()):
        raise SuggestryError(f"{folder} is not empty. The demo needs a home of its own.")
    home = Home(folder or tempfile.mkdtemp(prefix="suggestry-demo-"))
    interrupt_on_signals()
    _demo(home, serve=serve)


def _demo(home: "Home", *, serve: bool) -> None:
    """Release all but the last three days, and then build with those while the first release is served."""
    import polars as pl

    from cli.demo_servers import starting_servers, url_of
    from cli.demo_site import Publisher, with_pages
    from suggestry.data.synthetic.site import generate_site
    from suggestry.storage.keys import Scope, create_key

    _declare_a_query(home)
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    site, origin = generate_site(end=today, trending=_TRENDING_PAPERS), url_of(free_port(LOOPBACK, _SITE_PORT))
    site = replace(site, items=with_pages(site.items, origin))
    say(f"Generated a synthetic research library: {site.users.height:,} readers and {site.items.height:,} papers.")
    is_recent = pl.col("timestamp") >= today - timedelta(days=3)
    _import(home, events=site.events.filter(~is_recent), items=site.items, users=site.users, follows=site.follows)
    say(f"Built, checked and released {_release(home)}.")

    reader, recent = site.events.filter(is_recent, event="save")["user_id"][0], site.events.filter(is_recent)
    with home.state.write() as db:
        key = create_key(db, Scope.READ, "demo")
        browser_key = create_key(db, Scope.BROWSER, "The demo's site", [origin])
        write_key = create_key(db, Scope.WRITE, "The back end of the demo's site")
    if not serve:
        _import(home, events=recent)
        _simulate(home, site)
        _suggest_commands(home, _build_again(home), reader, key)
        return
    with suppress(KeyboardInterrupt), ThreadPoolExecutor(1) as beside, ExitStack() as stack:
        with home.lock():  # Without the lock, the UI's daemon would start the second build itself.
            _import(home, events=recent)
            servers = stack.enter_context(starting_servers(home))
            publisher = Publisher(origin, site.items, reader, servers.api, browser_key, write_key)
            stack.enter_context(publisher.serving())
            _simulate(home, site)
            links = beside.submit(_give_links, home, publisher, servers, key)
            waiting = _build_again(home)
        with stderr.status("Starting the API and the Dagster UI"):
            links.result()
        say(f"\nThe candidate:  {servers.ui}/review/{waiting}\n\nCtrl-C stops the demo.")
        while True:
            servers.pause()
    say("\nStopped.")


def _declare_a_query(home: "Home") -> None:
    """Declare the standard continuous query. Few readers rate, so it learns from what they do as well."""
    from suggestry.stream.plan import template

    (home.folder() / "taste.toml").write_text(template().replace("# implied =", "implied ="), "utf-8")
    (home.path / "suggestry.toml").write_text(_SETTINGS)


def _release(home: "Home") -> str:
    from suggestry.releases.publishing import approve

    with running(home) as runner:
        candidate = runner.run().candidate
        approve(home, candidate, who="demo", why="The demo's first release.")
        runner.publish()
    return candidate


def _simulate(home: "Home", site: "SyntheticSite") -> None:
    from cli.demo_traffic import DAYS, simulate_traffic

    lists = simulate_traffic(home, site, until=time.time())
    say(f"Served {lists:,} lists to simulated readers over the last {DAYS} days, with an experiment running.")
    say(f"\nTo use other commands on the demo:\n  export SUGGESTRY_HOME={home.path}\n")


def _build_again(home: "Home") -> str:
    say("Building again with three more days, for you to review.")
    with running(home) as runner:
        gate = runner.run()
    say(gate.summary)
    return gate.candidate


def _import(home: "Home", **tables: "pl.DataFrame") -> None:
    from suggestry.data.tables import TABLES
    from suggestry.ingest.files.importing import import_files

    with tempfile.TemporaryDirectory() as folder:
        for name, rows in tables.items():
            rows.write_parquet(path := Path(folder, f"synthetic-{name}.parquet"))
            import_files(home, TABLES[name], [path])


def _give_links(home: "Home", publisher: "Publisher", servers: "Servers", key: str) -> None:
    """Print the links as soon as the servers answer, so that there is something to look at during the second build."""
    from suggestry.delivery.portal.links import Links

    servers.wait_until_ready()
    links, reader = Links.of(home), publisher.member
    say(
        f"\nThe console:    {links.for_admin()}\n"
        f"The widget:     {publisher.origin}\n"
        f"The portal:     {links.for_admin()}?to=readers\n"
        f"As a reader:    {links.to_portal(reader)}\n"
        f"The pipeline:   {servers.ui}/locations/suggestry/asset-groups/release\n"
        f"The API:        {servers.api}/schema\n"
        f"{_curl(servers.api, reader, key)}\n"
    )


def _suggest_commands(home: "Home", waiting: str, reader: str, key: str) -> None:
    from cli.demo_servers import url_of
    from cli.demo_traffic import EXPERIMENT

    curl = _curl(url_of(API_PORT), reader, key)
    say(f"\nThen try:\n  suggestry review {waiting}\n  suggestry ui\n  suggestry serve\n{curl}")
    say(f"  suggestry link --admin\n  suggestry link {reader}\n  suggestry email --preview --user {reader}")
    say(f"  suggestry stream {home.path / 'taste.toml'}\n  suggestry experiments show {EXPERIMENT}")


def _curl(api: str, reader: str, key: str) -> str:
    return f'  curl -H "Authorization: Bearer {key}" {api}/v1/users/{reader}/recommendations'
