"""`init`: from a site's address to a first release, and the two lines for its pages."""

import shlex
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from cli.building import bring_up_to_date
from cli.importing import Minutes, import_with_progress
from cli.output import BLOCKED, count, say, say_wrapped, stderr, warn
from cli.releases import approve
from suggestry.core.errors import DamagedError, StorageError, SuggestryError

if TYPE_CHECKING:
    from suggestry.ingest.pages.crawler import Crawler
    from suggestry.site.home import Home

commands = typer.Typer()

_SAMPLE_LENGTH = 4


@commands.command()
def init(
    url: Annotated[str, typer.Argument(help="The site's front page, or else its feed or sitemap.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve the release without asking.")] = False,
    service_url: Annotated[
        str | None,
        typer.Option(help="Where readers will reach `suggestry up`, for the lines to paste.", metavar="URL"),
    ] = None,
    minutes: Minutes = None,
) -> None:
    """Start from a site's address: import its articles, release them, and print the two lines for its pages."""
    from suggestry.ingest.pages.crawler import Crawler
    from suggestry.ingest.pages.discovery import find_sources
    from suggestry.site.home import Home
    from suggestry.site.settings.editing import add_feeds

    url, service_url = _with_scheme(url), _with_scheme(service_url or Home().settings.mail.base_url)
    with stderr.status("Looking for a feed and a sitemap"):
        front_page, sources = find_sources(url, crawler := Crawler(url))
    add_feeds(Home(), _import(sources, minutes))
    home = Home()
    say(f"Polling every {count(home.settings.feeds.every_minutes, 'minute')} is set up in {home.settings_file}.")
    waiting = _release(home, is_approved=yes)
    _print_next_steps(home, _origins(home, front_page, crawler), service_url.rstrip("/"), waiting)


def _with_scheme(address: str) -> str:
    return address if "://" in address else f"https://{address}"


def _import(sources: list[str], minutes: float | None) -> list[str]:
    """Import each source by itself, and return those that worked. The sitemaps share the time."""
    from suggestry.ingest.feeds.fetching import without_secrets
    from suggestry.ingest.files.importing import ImportOptions
    from suggestry.ingest.pages.crawler import MINUTES
    from suggestry.ingest.pages.sitemaps import names_a_sitemap
    from suggestry.site.home import Home

    share = (minutes or MINUTES) / max(sum(map(names_a_sitemap, sources)), 1)
    working = []
    for source in sources:
        say(f"Reading {without_secrets(source)}")
        try:
            imported = import_with_progress(Home(), "items", [source], ImportOptions(skip_bad_rows=True, minutes=share))
        except (StorageError, DamagedError):
            raise
        except SuggestryError as error:
            warn(f"  {error}")
            continue
        working.append(source)
        for line in [f"Imported {count(imported.rows, 'article')}.", *imported.warnings]:
            say(f"  {line}")
    if not working:
        raise SuggestryError("No article was imported. An export would do too: `suggestry import items FILE`.")
    return working


def _release(home: "Home", *, is_approved: bool) -> str | None:
    """Build, show some lists, and publish if that is approved. Returns the candidate if it is left waiting."""
    from cli.review_summary import print_public_samples
    from suggestry.pipeline.review import review

    current, _ = bring_up_to_date(home, latest=False, verbose=False)
    print_public_samples(review(home), _SAMPLE_LENGTH)
    say_wrapped(f"\n{current.summary}", style="bold")
    if current.status in ("blocked", "rejected"):
        say("`suggestry review` says what can be done. Then run this command again.")
        raise typer.Exit(BLOCKED)
    if current.status != "awaiting_approval":
        return None
    if not (is_approved or _asks(f"Publish it{f' in place of {current.live}' if current.live else ''}?")):
        return current.candidate
    approve(current.candidate, why="Approved in `suggestry init`.")
    return None


def _asks(question: str) -> bool:
    """With nobody there to answer, the answer is no."""
    try:
        return typer.confirm(question)
    except typer.Abort:
        say()
        return False


def _origins(home: "Home", front_page: str, crawler: "Crawler") -> list[str]:
    """Where the site's articles are: its own host, as they spell it, or else the one that has most of them."""
    from suggestry.data.tables import ITEMS
    from suggestry.ingest.current import current_rows

    found = current_rows(home, ITEMS)["url"].str.extract(r"^(https?://[\w.:-]+)(/|$)").drop_nulls()
    own = [origin for origin in found.unique().sort() if crawler.is_own(origin)] or found.mode().sort().head(1)
    front = urlsplit(front_page)
    return list(dict.fromkeys([f"{front.scheme}://{front.netloc.rpartition('@')[2]}", *own]))


def _print_next_steps(home: "Home", origins: list[str], service_url: str, waiting: str | None) -> None:
    from suggestry.storage.keys import Scope, create_key, list_keys

    with home.state.write() as db:
        earlier = " Your earlier keys still work." if list_keys(db) else ""
        key = create_key(db, Scope.BROWSER, "suggestry init", origins)
    say_wrapped(f"\nThis key is safe to publish, and works on {' and '.join(origins)}.{earlier}")
    say(f"  {key}")
    say("\nPaste these two lines under the text of your articles:", style="bold")
    say(f'  <script async src="{service_url}/widget.js?key={key}"></script>')
    say('  <suggestry-list list="read-next"></suggestry-list>')
    say("\nThen run:", style="bold")
    say(f"  export SUGGESTRY_HOME={shlex.quote(str(home.path))}")
    if waiting:
        say(f"  suggestry approve {waiting}    # the lists above are not served until then")
    say("  suggestry up    # serves the lists, polls for articles, and builds once a day")
    if not service_url.startswith("https://"):
        say_wrapped(f"\nReaders must reach the service by HTTPS. Paste its public address in place of {service_url}.")
    say_wrapped("\nLists learn from a reader once your page says that they have consented:")
    say('  document.documentElement.dataset.suggestryConsent = "granted";')
