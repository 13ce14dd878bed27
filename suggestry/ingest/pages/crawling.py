"""Fetch the pages of a sitemap that are due, or one page, and turn them into articles to import or to hide."""

import html
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx

from suggestry.core.errors import SuggestryError
from suggestry.data.tables import ITEMS
from suggestry.data.urls import Pages, page_of
from suggestry.ingest.current import current_rows
from suggestry.ingest.feeds.fetching import Download, DownloadError, without_secrets
from suggestry.ingest.feeds.formats import Article
from suggestry.ingest.feeds.merging import ORIGIN, PAGE, WITHHELD
from suggestry.ingest.pages.crawler import Crawler, OffLimitsError, OutOfTimeError, is_gone
from suggestry.ingest.pages.listing import Listing
from suggestry.ingest.pages.visits import STILL_MISSING_DELAY, Visit, load_visits, save_visits
from suggestry.ingest.rows.markup import MAX_TAGS
from suggestry.site.home import Home

MAX_PAGE_BYTES = 5 * 2**20
MAX_FAILURES, MAX_FAILING_SECONDS = 10, 30
"""A crawl stops once this many pages in a row have failed, or have taken this long to."""
_PROSE = ("title", "text", "authors", "categories", "tags", "source")

Progress = Callable[[int, int], object]
"""Takes the number of pages that are done, and the number that are due."""


class Crawl:
    """One import or poll of the sitemap or page at `source`. Import its `articles`, and then call `remember`."""

    def __init__(self, home: Home, source: str, crawler: Crawler) -> None:
        self._home, self._source, self._crawler = home, source, crawler
        items = current_rows(home, ITEMS) if home.path.exists() else ITEMS.schema.to_frame()
        self._item_ids, self._pages = set(items["item_id"]), Pages.of(items)
        self._visible = set(items.remove(hidden=True)["item_id"])
        self._listing = Listing(load_visits(home, source))
        self._listed: dict[str, str] = {}
        """The address that the sitemaps give for each canonical page."""
        self._due: list[Visit] = []
        self._done: dict[str, Visit] = {}
        self._articles: dict[str, Article] = {}
        self._left_out = Counter[str]()
        self.warnings: list[str] = []
        """What failed, or was cut off."""

    @property
    def articles(self) -> list[Article]:
        return list(self._articles.values())

    @property
    def has_given_before(self) -> bool:
        return any(each.item_id for each in self._listing.earlier.values())

    @property
    def is_known_source(self) -> bool:
        """Whether `source` was a sitemap when it was last read, or is an item's page."""
        return bool(self._listing.earlier or self._item_at(self._source))

    @property
    def summary(self) -> str:
        fetched = f"Pages that were new or due: {len(self._due):,}."
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+self._left_out).most_common())
        return f"{fetched} Left out: {reasons}." if reasons else fetched

    def mistrust_visits(self, *, entirely: bool) -> None:
        """Make due what a person would expect an import to fetch, and a poll leaves for later.

        That is the pages that failed, that have no `lastmod`, or that have no visible item, as after an undo.
        """
        sitemaps = {visit.sitemap for visit in self._listing.earlier.values()}
        for url, visit in self._listing.earlier.items():
            lacks_an_item = url not in sitemaps and self._item_at(visit.item_id) not in self._visible
            if entirely or visit.failed or not visit.modified or lacks_an_item:
                self._listing.forced |= {url, visit.sitemap}

    def read_sitemap(self, first: Download, on_progress: Progress = lambda done, due: None) -> None:
        self._listing.read(first, self._crawler)
        self.warnings += self._listing.warnings
        self._left_out += self._listing.left_out
        self._listed, self._due = {page_of(url): url for url in self._listing.pages}, self._listing.due()
        failures, last_answer = 0, time.monotonic()
        for done, page in enumerate(self._due):
            on_progress(done, len(self._due))
            try:
                self._fetch(page)
                failures, last_answer = 0, time.monotonic()
            except OutOfTimeError as error:
                return self._stop(str(error))
            except DownloadError as error:
                self.warnings += [] if self._left_out["not fetched"] else [str(error)]
                self._leave_out(page, "not fetched", failed=True)
                if (failures := failures + 1) >= MAX_FAILURES or time.monotonic() - last_answer > MAX_FAILING_SECONDS:
                    return self._stop("Stopped, since the site is failing or very slow.")
        return None

    def read_page(self, fetched: Download | DownloadError) -> None:
        """Take in the one page at `source`. It is an error unless that gives an article to import or to hide."""
        self._due = [page := Visit(self._source, "", None, self._item_at(self._source))]
        if isinstance(fetched, Download):
            self._read(page, fetched)
        elif is_gone(fetched) and page.item_id:
            self._hide(page, "gone")
        else:
            raise fetched
        if not self._articles:
            raise SuggestryError(
                f"{without_secrets(self._source)}: this is no feed or sitemap, but a web page, and it is left out "
                f"({', '.join(self._left_out)}). `suggestry init URL` finds a site's feed or sitemap."
            )

    def remember(self) -> None:
        """Record what was fetched, so that the next crawl of the sitemap goes on from there."""
        if not (listing := self._listing).sitemaps:
            return
        unfinished = {page.sitemap for page in self._due if page.url not in self._done}
        finished = [each for each in listing.sitemaps.values() if each.url not in unfinished]
        unlisted = [self._done.get(each.url, each) for each in listing.unlisted]
        settled = [each.url for each in unlisted if not each.item_id or (each.url in self._done and not each.failed)]
        visits = {each.url: each for each in [*listing.moved, *self._done.values(), *finished]}
        save_visits(self._home, self._source, visits.values(), forgotten=[*settled, *unfinished])

    def _fetch(self, page: Visit) -> None:
        try:
            self._read(page, self._crawler.get(page.url, MAX_PAGE_BYTES))
        except OffLimitsError as error:
            self._leave_out(page, error.reason)
        except DownloadError as error:
            if not is_gone(error):
                raise
            self._hide(page, "gone")

    def _read(self, page: Visit, fetched: Download) -> None:
        from suggestry.ingest.pages.articles import Page, is_front_page  # Slow to load, and most imports read no page.

        address = str(httpx.URL(fetched.url).copy_with(userinfo=b"", fragment=None))
        if len(fetched.content) > MAX_PAGE_BYTES or fetched.content.count(b"<") > MAX_TAGS:
            return self._leave_out(page, "too large")
        is_redirected = page_of(address) != page_of(page.url)
        if (parsed := Page(fetched.content, address, fetched.headers)).is_noindex:
            return self._hide(page, "marked noindex")
        if not parsed.is_article:
            return self._hide(page, "gone") if is_redirected else self._leave_out(page, "with no article")
        # A mistake in a template can make the front page the canonical address of every page.
        if parsed.canonical and self._crawler.is_own(parsed.canonical) and not is_front_page(parsed.canonical):
            address = parsed.canonical
        if is_redirected and self._is_of_another_item(page, address):
            return self._hide(page, "gone")
        if self._is_a_copy(page, address):
            return self._leave_out(page, "with another page's article")
        columns = {name: _as_html(value) if name in _PROSE else value for name, value in parsed.columns.items()}
        article = columns | {ORIGIN: PAGE, "item_id": page.item_id or address, "url": address}
        article = self._articles.setdefault(page_of(address), article)
        return self._record(replace(page, item_id=article["item_id"]))

    def _is_a_copy(self, page: Visit, address: str) -> bool:
        """Whether another listed page is the article's own. An article that has moved to a new page is no copy."""
        own = self._listed.get(page_of(address), page.url)
        return page_of(own) != page_of(page.url) and (not page.item_id or own in self._listing.earlier)

    def _is_of_another_item(self, page: Visit, address: str) -> bool:
        """Whether a page is an item's, and `address` is already another's, if only since this crawl."""
        taken_by = self._articles.get(page_of(address), {}).get("item_id")
        own, other = self._item_at(page.item_id, page.url), self._item_at(address, taken_by) or taken_by
        return bool(own and other and own != other)

    def _item_at(self, *names: str | None) -> str | None:
        """The item that has the first of these ids or addresses that any has."""
        found = (self._pages.item_id(name) for name in names if name)
        return next((item_id for item_id in found if item_id in self._item_ids), None)

    def _hide(self, page: Visit, reason: str) -> None:
        """Hide a page's item. While the page is listed, it is fetched again after an hour, and then daily."""
        if self._item_at(page.item_id, page.url):
            article = {ORIGIN: PAGE, WITHHELD: True, "item_id": page.item_id or page.url, "url": page.url}
            self._articles.setdefault(page_of(page.url), article)
        self._left_out[reason] += 1
        delay = STILL_MISSING_DELAY if self._listing.earlier.get(page.url, page).failed else timedelta()
        self._record(page, failed=page.url in self._listing.pages, delay=delay)

    def _leave_out(self, page: Visit, reason: str, *, failed: bool = False) -> None:
        self._left_out[reason] += 1
        self._record(page, failed=failed)

    def _record(self, page: Visit, *, failed: bool = False, delay: timedelta = timedelta()) -> None:
        self._done[page.url] = replace(page, failed=failed, at=datetime.now(UTC) + delay)

    def _stop(self, why: str) -> None:
        done, left = len(self._done), len(self._due) - len(self._done)
        self.warnings.append(f"{why} Pages fetched: {done:,}. Left for the next import or poll: {left:,}.")


def _as_html(value: str | list[str]) -> str | list[str]:
    """An import takes prose as HTML, so a page's text about tags has to be escaped again."""
    return html.escape(value, quote=False) if isinstance(value, str) else [html.escape(each, False) for each in value]
