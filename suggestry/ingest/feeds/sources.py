"""Import from files and URLs, any of which may be a feed, a sitemap or a page. A feed's next pages are followed."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from urllib.parse import urlsplit

import msgspec

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.data.tables import ITEMS, Table
from suggestry.data.urls import host_of, page_of
from suggestry.ingest.current import current_rows
from suggestry.ingest.feeds.documents import FeedError, as_text, is_web_page
from suggestry.ingest.feeds.fetching import Download, DownloadError, Guard, download, without_secrets
from suggestry.ingest.feeds.formats import Article, Feed, distinct, parse_feed
from suggestry.ingest.feeds.identity import pages
from suggestry.ingest.feeds.merging import SOURCE
from suggestry.ingest.files.importing import Imported, ImportOptions, import_files
from suggestry.ingest.formats.parts import Opener
from suggestry.ingest.pages.crawler import PAUSE_SECONDS, Crawler, is_lasting
from suggestry.ingest.pages.crawling import Crawl, Progress
from suggestry.ingest.pages.sitemaps import is_sitemap, names_a_sitemap
from suggestry.site.home import Home

MAX_FILE_BYTES = 500 * 2**20
MAX_PAGES, MAX_PAGING_SECONDS, MAX_PAGING_BYTES = 50, 60, 100 * 2**20
_XML_SUFFIXES = (".xml", ".rss", ".atom", ".rdf", ".wxr")
_TABLE_NAME = re.compile(r"\w[\w.-]{0,200}\.(csv|tsv|txt|dat|jsonl?|ndjson|parquet|avro|xlsx|zip|gz)", re.IGNORECASE)
_FEED_ADDRESS = re.compile(r"(?i)//(feeds?|rss)\.|/(feeds?|rss2?|atom)(/|$)|\.(xml|rss|atom|rdf|wxr)$|\?")
_JSON_FEED = re.compile(r'"version"\s*:\s*"https?:[\\/]+jsonfeed\.org')
_MAX_JSON_FEED_BYTES = 50 * 2**20


@dataclass
class PagedFeed(Feed):
    """The articles of a feed's pages and, if a page failed that may work later, what a poll needs to go on."""

    pages_before_gap: int = 0
    """How many pages of articles that the site now has may stand before those that it missed."""
    retry_at: float | None = None


def import_sources(
    home: Home,
    table: Table,
    sources: Sequence[str],
    options: ImportOptions | None = None,
    opener: Opener | None = None,
    on_step: Callable[[str], object] = lambda step: None,
    on_progress: Progress = lambda done, due: None,
) -> Imported:
    """Import files and URLs into a table, all or none."""
    options, paths, warnings, crawls = options or ImportOptions(), [], [], []
    with TemporaryDirectory() as scratch:
        for source in sources:
            on_step(f"Reading {(name := without_secrets(source) if _is_url(source) else source)}")
            if _is_url(source):
                found = _download(home, table, source, options, Path(scratch), on_progress)
            else:
                found = _open(Path(source), options)
            if isinstance(found, Crawl):
                crawls.append(found)
                warnings += _report_on(found, name, options)
                paths += [_as_file(Feed(found.articles), source, Path(scratch))] if found.articles else []
                continue
            if isinstance(found, Feed):
                if table is not ITEMS:
                    raise SuggestryError(f"{name}: a feed holds items, and cannot be imported as {table.name}.")
                if not found.articles:
                    raise SuggestryError(" ".join([f"{name}: it has no published articles.", *found.warnings]))
                warnings += found.warnings
                found = _as_file(found, source, Path(scratch))
            paths.append(found)
        imported = import_files(home, table, paths, options, opener, on_step)
    for crawl in crawls:
        crawl.remember()
    return replace(imported, warnings=warnings)


def import_feed(home: Home, feed: Feed, url: str) -> Imported:
    """Import the articles that a poll has read at a URL, and set bad ones aside."""
    with TemporaryDirectory() as scratch:
        path = _as_file(feed, url, Path(scratch))
        try:
            return import_files(home, ITEMS, [path], ImportOptions(skip_bad_rows=True, is_routine=True))
        except SuggestryError as error:
            error.args = (str(error).replace(str(path), without_secrets(url)),)
            raise


def read_feed(content: bytes, name: str, url: str = "", post_types: Sequence[str] = ()) -> Feed:
    try:
        return parse_feed(content, url, post_types)
    except FeedError as error:
        raise SuggestryError(f"{name}: {error}.") from error


def articles_at(home: Home, first: Download, post_types: Sequence[str] = (), pages_before_gap: int = 0) -> PagedFeed:
    """The articles of a downloaded feed, and of its next pages up to the first whose oldest article the site has.

    It goes on past `pages_before_gap` such pages. A count stays right when new articles push older ones to later pages.
    """
    name = without_secrets(first.url)
    page = read_feed(first.content, name, first.url, post_types)
    feed = PagedFeed(list(page.articles), list(page.warnings))
    items = current_rows(home, ITEMS) if home.path.exists() else ITEMS.schema.to_frame()
    known = {*items["item_id"], *pages(items).drop_nulls()}

    def is_known(article: Article) -> bool:
        return article["item_id"] in known or page_of(article.get("url", "")) in known

    deadline, size, count = time.monotonic() + MAX_PAGING_SECONDS, 0, 1
    known_pages = pages_with_news = 0
    while (url := page.next_page) and page.articles:
        known_pages += is_known(_oldest(page.articles))
        pages_with_news += not all(map(is_known, page.articles))
        if known_pages > pages_before_gap:
            break
        try:
            if count >= MAX_PAGES or size > MAX_PAGING_BYTES or time.monotonic() > deadline:
                limits = f"{MAX_PAGES} pages, {MAX_PAGING_BYTES // 2**20} MB or {MAX_PAGING_SECONDS} seconds"
                raise SuggestryError(f"one import reads up to {limits}.")
            time.sleep(PAUSE_SECONDS)
            following = download(url, guard=_keeping_to(first.url))
            page = read_feed(following.content, name, following.url, post_types)
        except SuggestryError as error:
            if isinstance(error, DownloadError) and not is_lasting(error):
                feed.pages_before_gap, feed.retry_at = pages_before_gap + pages_with_news, error.retry_at
            if not (isinstance(error, DownloadError) and error.status == 404):  # That is how WordPress's pages end.
                cause = str(error).removeprefix(f"{without_secrets(url)}: ")
                feed.warnings.append(f"{name} was not read past page {count}: {cause} To go on, import the next page.")
            break
        if {each["item_id"] for each in page.articles} <= {each["item_id"] for each in feed.articles}:
            break
        feed.articles += page.articles
        feed.warnings += page.warnings
        size, count = size + len(following.content), count + 1
    has_given_before = items["source"].is_in([each["source"] for each in feed.articles[:1] if "source" in each]).any()
    if has_given_before and not any(map(is_known, feed.articles)):
        feed.warnings.append(
            f"There may be a gap: {name} has none of the articles that it gave before, so some may have come and gone "
            "unseen. Import an export or the sitemap, and poll more often."
        )
    return feed


def _oldest(articles: list[Article]) -> Article:
    dated = [each for each in reversed(articles) if "published" in each]
    return min(dated, key=lambda each: each["published"], default=articles[-1])


def _keeping_to(feed_url: str) -> Guard:
    def check(url: str) -> None:
        if host_of(url) != host_of(feed_url):
            raise SuggestryError(f"the next is on another host, {host_of(url)}.")

    return check


def _is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _download(
    home: Home, table: Table, url: str, options: ImportOptions, scratch: Path, on_progress: Progress
) -> Crawl | Feed | Path:
    """The articles of a sitemap, a page or a feed, or else a file for the ordinary readers."""
    name, crawler = url.partition("?")[0].partition("#")[0].rpartition("/")[2], Crawler(url, options.minutes)
    may_be_pages = table is ITEMS and not (options.is_feed or options.text.suffix)
    crawl = Crawl(home, url, crawler) if may_be_pages else None
    # Feeds and files often redirect to another host, and robots.txt is not for them. A new address goes by its look.
    is_guarded = crawl and (
        crawl.is_known_source or names_a_sitemap(url) or not (_FEED_ADDRESS.search(url) or _TABLE_NAME.fullmatch(name))
    )
    try:
        found = download(url, guard=crawler.guard if is_guarded else None)
    except DownloadError as error:
        if not crawl:
            raise
        crawl.read_page(error)
        return crawl
    is_table = _TABLE_NAME.fullmatch(name) and not (name.endswith(".json") and _is_json_feed(found.content))
    if crawl and (is_sitemap(found.content) or (not is_table and is_web_page(found.content))):
        crawler.require_allowed(found.url)
        if is_sitemap(found.content):
            crawl.mistrust_visits(entirely=options.replace)
            crawl.read_sitemap(found, on_progress)
        else:
            crawl.read_page(found)
        return crawl
    if options.is_feed or not (options.text.suffix or is_table):
        return articles_at(home, found, options.post_types)
    return _write(scratch, name if is_table else "download", found.content)


def _report_on(crawl: Crawl, name: str, options: ImportOptions) -> list[str]:
    """The lines for an import's summary. A crawl that gave too little is refused with them."""
    lines = [crawl.summary, *crawl.warnings]
    if options.replace and crawl.warnings:
        raise SuggestryError(" ".join([f"{name}: --replace needs all of its pages.", *lines]))
    if not crawl.articles and (options.replace or not crawl.has_given_before):
        raise SuggestryError(" ".join([f"{name}: no article was found there.", *lines]))
    return lines


def _open(path: Path, options: ImportOptions) -> Feed | Path:
    """A feed's articles, or else the path, for the ordinary readers."""
    if not (path.is_file() and (options.is_feed or (not options.text.suffix and _is_feed(path)))):
        return path
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SuggestryError(f"{path}: it holds more than {MAX_FILE_BYTES // 2**20} MB. Export it in parts.")
    return read_feed(path.read_bytes(), str(path), post_types=options.post_types)


def _is_feed(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return path.suffix.lower() in _XML_SUFFIXES
    return path.stat().st_size <= _MAX_JSON_FEED_BYTES and _is_json_feed(path.read_bytes())


def _is_json_feed(content: bytes) -> bool:
    return bool(_JSON_FEED.search(as_text(content)))


def _as_file(feed: Feed, source: str, scratch: Path) -> Path:
    """A feed's articles as JSON Lines, named for their file or host."""
    # A hash, since a URL may hold a token.
    name, key = (
        (urlsplit(source).hostname, {SOURCE: hash_value(source)}) if _is_url(source) else (Path(source).name, {})
    )
    articles = [article | key for article in distinct(feed.articles)]
    return _write(scratch, f"{name}.jsonl", msgspec.json.Encoder().encode_lines(articles))


def _write(scratch: Path, name: str, content: bytes) -> Path:
    """Write a file in a folder of its own, since two sources may have one name."""
    (path := Path(mkdtemp(dir=scratch)) / name).write_bytes(content)
    return path
