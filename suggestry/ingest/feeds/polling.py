"""The connector that polls the feeds and sitemaps named in the settings."""

import hashlib
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import msgspec

from suggestry.core.errors import DamagedError, StorageError, SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.ingest.connectors import Connector, advance_cursor, load_cursor
from suggestry.ingest.feeds.fetching import Download, DownloadError, download, without_secrets
from suggestry.ingest.feeds.formats import Feed
from suggestry.ingest.feeds.sources import articles_at, import_feed, read_feed
from suggestry.ingest.pages.crawler import Crawler
from suggestry.ingest.pages.crawling import Crawl
from suggestry.ingest.pages.listing import Listing
from suggestry.ingest.pages.sitemaps import is_sitemap, names_a_sitemap
from suggestry.ingest.pages.visits import load_visits
from suggestry.site.home import Home
from suggestry.site.settings.ingest import MAX_FEEDS
from suggestry.storage.notices import notify

logger = logging.getLogger(__name__)


class Status(msgspec.Struct, frozen=True):
    """How a feed stood at its last poll."""

    version: str = ""
    """A hash of the articles last imported, since the rest of a feed often changes with every request."""
    validators: dict[str, str] = {}
    problem: str | None = None
    is_reported: bool = False
    retry_at: float | None = None
    pages_before_gap: int = 0
    """As in `PagedFeed`. It is 0 unless one of the feed's next pages failed."""


@dataclass(frozen=True)
class Look:
    """A feed's status now and, if its articles have changed, its first page. A sitemap counts as a feed."""

    url: str
    status: Status
    page: Download | None = None

    @property
    def is_news(self) -> bool:
        return bool(self.page or (self.status.problem and not self.status.is_reported))


@dataclass
class Polled:
    feeds: int = 0
    articles: int = 0
    bad_articles: int = 0
    warnings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def changed_feeds(home: Home) -> list[str]:
    """The feeds whose articles have changed, or that have just begun to fail."""
    # A server that limits requests might always refuse the second of two, so the first after a wait is the import's.
    if waited := [url for url, status in _saved(home).items() if status.retry_at and status.retry_at <= time.time()]:
        return [_key(url) for url in waited]
    return [f"{_key(look.url)} {look.status.problem or look.status.version}" for look in _news(home)]


def take_feeds(home: Home) -> Polled:
    """Import each feed that has changed by itself, so that a bad one holds up no other."""
    polled = Polled()
    for look in _news(home):
        status, problem = msgspec.structs.replace(look.status, is_reported=not look.page), look.status.problem
        try:
            if look.page and is_sitemap(look.page.content):
                status = Status(retry_at=_crawl(home, look.url, look.page, polled))
            elif look.page:
                feed = articles_at(home, look.page, pages_before_gap=status.pages_before_gap)
                _import(home, look.url, feed, polled)
                status = Status(status.version, status.validators)
                if feed.pages_before_gap:  # With no version or validators, the next poll takes the feed as changed.
                    status = Status(retry_at=feed.retry_at, pages_before_gap=feed.pages_before_gap)
        except (StorageError, DamagedError):
            raise  # No fault of the feed's, so it is tried again.
        except SuggestryError as error:
            problem = str(error)
        polled.refusals += [problem] if problem else []
        _save(home, [Look(look.url, status)])
    return polled


FEEDS = Connector("feeds", changed_feeds, take_feeds)


def _key(url: str) -> str:
    """A feed's name in the cursor. It is a hash, since a URL may hold a token."""
    return f"feed-status:{hash_value(url)}"


def _saved(home: Home) -> dict[str, Status]:
    urls = home.settings.feeds.urls
    with home.state.read() as db:
        saved = load_cursor(db, [_key(url) for url in urls])
    return {url: msgspec.json.decode(saved.get(_key(url), "{}"), type=Status) for url in urls}


def _news(home: Home) -> list[Look]:
    before = _saved(home)
    with ThreadPoolExecutor(MAX_FEEDS) as pool:  # All at once, so that slow feeds together take no longer than one.
        looks = list(pool.map(partial(_look, home), before, before.values()))
    # The status of a changed feed is saved only once it is imported, so that a run that fails loses nothing.
    _save(home, [look for look in looks if not look.page and look.status != before[look.url]])
    return [look for look in looks if look.is_news]


def _look(home: Home, url: str, before: Status) -> Look:
    if before.retry_at and time.time() < before.retry_at:
        return Look(url, before)
    crawler, visits = Crawler(url), load_visits(home, url)
    guard = crawler.guard if visits or names_a_sitemap(url) else None  # A feed may redirect to another host.
    try:
        page = download(url, validators=before.validators, guard=guard)
        if is_sitemap(page.content):  # It keeps no validators, since its pages may be due though it is unchanged.
            crawler.require_allowed(page.url)
            return Look(url, Status(), page if Listing(visits).has_news(page, crawler) else None)
        if page.unchanged:
            return Look(url, Status(before.version, before.validators))
        articles = read_feed(page.content, without_secrets(url), page.url).articles
    except SuggestryError as error:
        retry_at = error.retry_at if isinstance(error, DownloadError) else None
        return Look(url, msgspec.structs.replace(before, problem=str(error), retry_at=retry_at))
    version = hashlib.sha256(msgspec.json.encode(articles)).hexdigest()
    status = Status(version, page.validators, pages_before_gap=before.pages_before_gap)
    return Look(url, status, page if articles and status.version != before.version else None)


def _save(home: Home, looks: list[Look]) -> None:
    if looks:
        with home.state.write() as db:
            advance_cursor(db, [(_key(each.url), msgspec.json.encode(each.status).decode(), None) for each in looks])


def _crawl(home: Home, url: str, sitemap: Download, polled: Polled) -> float | None:
    """Import a sitemap's pages that are due. Returns the time before which the site wants no more requests."""
    crawl = Crawl(home, url, crawler := Crawler(url))
    crawl.read_sitemap(sitemap)
    logger.info("%s: %s", without_secrets(url), crawl.summary)
    _import(home, url, Feed(crawl.articles, crawl.warnings), polled)
    crawl.remember()
    return crawler.retry_at


def _import(home: Home, url: str, feed: Feed, polled: Polled) -> None:
    if feed.articles:
        imported = import_feed(home, feed, url)
        polled.feeds += 1
        polled.articles += imported.rows
        polled.bad_articles += imported.bad_rows
        logger.info("Imported %s articles from %s.", f"{imported.rows:,}", without_secrets(url))
        if imported.bad_rows_file:
            logger.warning("%s of its articles were bad. See %s.", imported.bad_rows, imported.bad_rows_file)
    polled.warnings += feed.warnings
    for warning in feed.warnings:
        logger.warning("%s", warning)
    if feed.warnings:  # At most once a day, since the same flaw may come with every poll.
        key = f"{_key(url)}:{time.strftime('%F', time.gmtime())}"
        notify(home.state, home.settings.notices, key, " ".join([f"{without_secrets(url)}:", *feed.warnings]))
