"""Find a site's feed and sitemaps, from the address of one of its pages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import urljoin

from suggestry.core.errors import SuggestryError
from suggestry.ingest.feeds.documents import FeedError
from suggestry.ingest.feeds.fetching import MAX_DOWNLOAD_BYTES, Download, DownloadError, without_secrets
from suggestry.ingest.feeds.formats import parse_feed
from suggestry.ingest.pages.articles import Page
from suggestry.ingest.pages.crawler import ON_ANOTHER_HOST, Crawler, OffLimitsError, OutOfTimeError
from suggestry.ingest.pages.sitemaps import is_sitemap

_USUAL_FEEDS = ("feed/", "rss.xml", "feed.xml", "atom.xml", "index.xml")
_USUAL_SITEMAPS = ("sitemap.xml", "sitemap_index.xml", "wp-sitemap.xml")
_MOST_SITEMAPS = 4
_ALLOW = "Let Suggestry in there, with the lines `User-agent: Suggestry` and `Allow: /`."


def find_sources(url: str, crawler: Crawler) -> tuple[str, list[str]]:
    """Where `url` leads, and the addresses on its host to import and poll: its feed, and then its sitemaps.

    If `url` is a feed or a sitemap itself, it is the only source.
    """
    try:
        first = crawler.get(url, MAX_DOWNLOAD_BYTES)
    except OffLimitsError as error:
        advice = "If the site is there now, give that address." if error.reason == ON_ANOTHER_HOST else _ALLOW
        raise SuggestryError(f"{error} {advice}") from None
    if is_sitemap(first.content) or _is_feed(first):
        return first.url, [url]
    page, problems = Page(first.content, first.url, first.headers), list[str]()

    def those_that(is_wanted: Callable[[Download], bool], addresses: Iterable[str]) -> Iterator[str]:
        for address in dict.fromkeys(addresses):
            try:
                if is_wanted(crawler.get(address, MAX_DOWNLOAD_BYTES)):
                    yield address
            except OffLimitsError as error:
                problems.append(str(error))
            except DownloadError as error:
                if error.status is None:  # It did not answer, and each further guess would take as long.
                    problems.append(str(error))
                    return

    def usual(names: Iterable[str]) -> list[str]:
        return [urljoin(first.url, folder + name) for folder in ("", "/") for name in names]

    sitemaps, feeds = list[str](), list[str]()
    try:
        named = [*filter(None, map(page.resolve, crawler.robots(first.url).sitemaps)), *page.sitemaps]
        sitemaps += islice(those_that(_is_sitemap, named), _MOST_SITEMAPS)
        sitemaps += islice(those_that(_is_sitemap, usual(_USUAL_SITEMAPS)), 0 if sitemaps else 1)
        linked = [each for each in page.feeds if "comment" not in each.lower()]
        feeds += islice(those_that(_is_feed, linked + ([] if sitemaps else usual(_USUAL_FEEDS))), 1)
    except OutOfTimeError as error:
        problems.insert(0, str(error))
    if not (feeds or sitemaps):
        raise SuggestryError(
            f"{without_secrets(url)}: there is no feed or sitemap in the page, in robots.txt or at the usual places. "
            + "".join(f"{each} " for each in problems[:3])
            + "Give the address of one, or import an export with `suggestry import items FILE`."
        )
    return first.url, feeds + sitemaps


def _is_sitemap(found: Download) -> bool:
    return is_sitemap(found.content)


def _is_feed(found: Download) -> bool:
    with suppress(FeedError):
        return bool(parse_feed(found.content, found.url).articles)
    return False
