"""Walk a site's sitemaps, and list the pages that are new, changed or no longer there."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from suggestry.core.errors import SuggestryError
from suggestry.ingest.feeds.fetching import Download, without_secrets
from suggestry.ingest.pages.crawler import ON_ANOTHER_HOST, Crawler, OutOfTimeError
from suggestry.ingest.pages.sitemaps import MAX_BYTES, MAX_ENTRIES, parse_sitemap
from suggestry.ingest.pages.visits import Visit

MAX_SITEMAPS, MAX_LISTED = 50, 100_000
"""One crawl reads no further sitemaps once it has read this many, or they have listed this many pages."""
_SHARE_OF_TIME = 0.25
_STILL_GROWING = timedelta(days=2)
"""A sitemap that changed this lately is read whatever its `lastmod`, which may be a day with no time."""
_SELDOM_ARTICLES = re.compile(r"/(tags?|topics?|categor(y|ies)|authors?|page)/|(tag|category|author|user)[^/]*\.xml")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass
class Listing:
    """What the sitemaps list now, as the visits that would bring `earlier` up to date."""

    earlier: Mapping[str, Visit]
    forced: set[str] = field(default_factory=set)
    """Addresses that are due whatever their sitemap says."""
    pages: dict[str, Visit] = field(default_factory=dict)
    sitemaps: dict[str, Visit] = field(default_factory=dict)
    """The sitemaps of pages that were read."""
    indexed: set[str] = field(default_factory=set)
    """The sitemaps that an index lists, whether or not they were read."""
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def has_news(self, first: Download, crawler: Crawler) -> bool:
        """Whether anything under the sitemap `first` may be due. It downloads nothing."""
        return bool(self._add(_root(first), first.content, crawler) or self.due())

    def read(self, first: Download, crawler: Crawler) -> None:
        """Read the sitemap `first` and, if it is an index, those of its sitemaps that may have changed."""
        waiting, seen = self._add(_root(first), first.content, crawler), {first.url}
        while waiting:
            if len(seen) > MAX_SITEMAPS or len(self.pages) >= MAX_LISTED or crawler.share_of_time_used > _SHARE_OF_TIME:
                self.warnings.append(
                    f"Sitemaps read: {len(seen):,}. Left for the next import or poll: {len(waiting):,}. The limits are "
                    f"{MAX_SITEMAPS} sitemaps under an index, {MAX_LISTED:,} addresses, and a quarter of the time."
                )
                return
            if (sitemap := waiting.pop(0)).url in seen:
                continue
            seen.add(sitemap.url)
            try:
                waiting += self._add(sitemap, crawler.get(sitemap.url, MAX_BYTES).content, crawler)
            except SuggestryError as error:
                self.warnings.append(str(error))
                if isinstance(error, OutOfTimeError):
                    return

    def due(self) -> list[Visit]:
        """The pages to fetch, in order. Those that failed before come last, so that they hold up no others.

        Unlisted articles come first, since one may redirect to a new page, which then stays the same item.
        """
        unlisted = [each for each in self.unlisted if each.item_id and (not each.failed or self._is_due(each))]
        listed = self._in_order(filter(self._is_due, self.pages.values()))
        return sorted([*unlisted, *listed], key=lambda page: self.earlier.get(page.url, page).failed)

    @property
    def unlisted(self) -> list[Visit]:
        """The earlier visits to addresses that their sitemaps no longer have."""
        listed, unread = self.pages.keys() | self.sitemaps.keys() | self.indexed, self.indexed - self.sitemaps.keys()
        return [each for each in self.earlier.values() if each.url not in listed and each.sitemap not in unread]

    @property
    def moved(self) -> list[Visit]:
        """The earlier visits to pages that another sitemap lists now, each with that sitemap."""
        known = ((self.earlier[url], page.sitemap) for url, page in self.pages.items() if url in self.earlier)
        return [replace(visit, sitemap=sitemap) for visit, sitemap in known if visit.sitemap != sitemap]

    def _add(self, sitemap: Visit, content: bytes, crawler: Crawler) -> list[Visit]:
        """Take in a sitemap. For an index, return those of its sitemaps that are due, in order."""
        parsed = parse_sitemap(content, sitemap.url)
        entries = [
            Visit(url, sitemap.url, modified, self.earlier[url].item_id if url in self.earlier else None)
            for url, modified in parsed.entries.items()
            if crawler.is_own(url)
        ]
        self.left_out[ON_ANOTHER_HOST] += len(parsed.entries) - len(entries)
        if parsed.is_cut_off:
            self.warnings.append(f"{sitemap.url} is cut off at {MAX_ENTRIES:,} addresses, the limit for a sitemap.")
        if parsed.is_index:
            self.indexed.update(each.url for each in entries)
            retried = {each.sitemap for each in self.earlier.values() if each.failed and self._is_due(each)}
            return self._in_order(
                each for each in entries if self._is_due(each) or _may_be_growing(each) or each.url in retried
            )
        self.sitemaps[sitemap.url] = sitemap
        for page in entries:
            self.pages.setdefault(page.url, page)
        return []

    def _is_due(self, listed: Visit) -> bool:
        earlier = self.earlier.get(listed.url)
        return not earlier or listed.url in self.forced or earlier.is_stale(listed.modified)

    def _in_order(self, listed: Iterable[Visit]) -> list[Visit]:
        """What was never fetched, newest first, and then the rest, by how long ago. Likely tag pages come last."""

        def place(each: Visit) -> tuple[bool, datetime, timedelta]:
            fetched = self.earlier[each.url].at if each.url in self.earlier else _LONG_AGO
            return bool(_SELDOM_ARTICLES.search(each.url)), fetched, _LONG_AGO - (each.modified or _LONG_AGO)

        return sorted(listed, key=place)


def _root(first: Download) -> Visit:
    return Visit(without_secrets(first.url), "", None)


def _may_be_growing(sitemap: Visit) -> bool:
    return sitemap.modified is None or datetime.now(UTC) - sitemap.modified < _STILL_GROWING
