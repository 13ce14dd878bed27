"""The connector that polls the feeds named in the settings."""

import hashlib
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from suggestry.core.errors import DamagedError, StorageError, SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.data.tables import ITEMS
from suggestry.ingest.connectors import Connector, advance_cursor, load_cursor
from suggestry.ingest.feeds.fetching import EmptyFeedError, as_file, without_secrets
from suggestry.ingest.files.importing import ImportOptions, import_files
from suggestry.site.home import Home
from suggestry.site.settings.ingest import MAX_FEEDS

_REFUSED = "refused"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fetched:
    """One look at a feed."""

    key: str
    """The feed's name in the cursor. It is a hash, since a URL may hold a token."""
    name: str
    version: str
    """A hash of the articles, since the rest of a feed often changes with every request."""
    articles: Path | None = None
    problem: str | None = None


@dataclass
class Polled:
    feeds: int = 0
    articles: int = 0
    bad_articles: int = 0
    refusals: list[str] = field(default_factory=list)


def changed_feeds(home: Home) -> list[str]:
    """The feeds whose articles have changed, or that have just begun to fail."""
    with _fetching_changes(home) as changes:
        return [f"{feed.key} {feed.version}" for feed in changes]


def take_feeds(home: Home) -> Polled:
    """Import each feed that has changed by itself, so that a bad one holds up no other."""
    polled = Polled()
    with _fetching_changes(home) as changes:
        for feed in changes:
            if problem := feed.problem or _import(home, feed, polled):
                polled.refusals.append(problem)
            with home.state.write() as db:
                advance_cursor(db, [(feed.key, feed.version, problem)])
    return polled


FEEDS = Connector("feeds", changed_feeds, take_feeds)


@contextmanager
def _fetching_changes(home: Home) -> Iterator[list[Fetched]]:
    # All at once, so that slow feeds together take no longer than one.
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(MAX_FEEDS) as pool:
        fetched = list(pool.map(partial(_fetch, Path(scratch)), home.settings.feeds.urls))
        with home.state.read() as db:
            taken = load_cursor(db, [feed.key for feed in fetched])
        yield [feed for feed in fetched if taken.get(feed.key) != feed.version]


def _fetch(scratch: Path, url: str) -> Fetched:
    fetched = partial(Fetched, f"feed:{hash_value(url)}", without_secrets(url))
    try:
        articles = as_file(url, ITEMS, scratch)
    except EmptyFeedError:
        return fetched("empty")
    except SuggestryError as error:
        return fetched(_REFUSED, problem=str(error))
    return fetched(hashlib.sha256(articles.read_bytes()).hexdigest(), articles)


def _import(home: Home, feed: Fetched, polled: Polled) -> str | None:
    """Import a feed's articles, or say why they cannot be."""
    if not feed.articles:
        return None
    try:
        imported = import_files(home, ITEMS, [feed.articles], ImportOptions(skip_bad_rows=True))
    except (StorageError, DamagedError):
        raise  # No fault of the feed's, so it is tried again.
    except SuggestryError as error:
        return str(error).replace(str(feed.articles), feed.name)
    polled.feeds += 1
    polled.articles += imported.rows
    polled.bad_articles += imported.bad_rows
    logger.info("Imported %s articles from %s.", f"{imported.rows:,}", feed.name)
    if imported.bad_rows_file:
        logger.warning("%s of its articles were bad. See %s.", imported.bad_rows, imported.bad_rows_file)
    return None
