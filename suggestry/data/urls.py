"""Find the item that a page's URL means, as web analytics records it."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import polars as pl

_SCHEMES = ("http://", "https://")
_PARTS = re.compile(r"https?://([^/?#]*)([^?#]*)\??([^#]*)")
_TRACKING = re.compile(
    r"(?i)((utm|mtm|pk|hsa|mc|at|ns|vero|oly|gad)_\w+|(g|d|fb|ms|tw|tt|y|ys)clid|msclkid|[gw]braid|gclsrc|srsltid"
    r"|_ga|_gl|_hsenc|_hsmi|__hs\w+|igshid|igsh|mkt_tok|li_fat_id|s_cid|cmpid|ref_src|ref_url|_kx|ck_subscriber_id)(=|$)"
)


def is_url(text: str) -> bool:
    return text.startswith(_SCHEMES)


def are_urls(column: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(column).str.starts_with(scheme) for scheme in _SCHEMES).fill_null(False)


def page_of(url: str) -> str:
    """What is left without the scheme, tracking parameters, the fragment and a trailing slash.

    >>> page_of("https://Blog.example/caf%C3%A9/?utm_source=mail&p=7#comments")
    'blog.example/café?p=7'
    """
    host, path, query = parts.groups() if (parts := _PARTS.match(url)) else ("", url, "")
    kept = sorted(each for each in query.split("&") if each and not _TRACKING.match(each))
    return f"{host.lower()}{unquote(path).rstrip('/')}?{'&'.join(kept)}"


class Pages:
    """Items by URL. An item's own id comes first, then its exact `url`, and then the shortest `url` of that page."""

    def __init__(self, items: Iterable[tuple[str, str | None]]) -> None:
        self._ids: set[str] = set()
        self._exact: dict[str, str] = {}
        self._loose: dict[str, tuple[int, str]] = {}
        for item_id, url in items:
            self.put(item_id, url)

    def put(self, item_id: str, url: str | None) -> None:
        if is_url(item_id):
            self._ids.add(item_id)
        if url and is_url(url):
            self._exact[url] = min(self._exact.get(url, item_id), item_id)
            page, claim = page_of(url), (len(url), item_id)
            self._loose[page] = min(self._loose.get(page, claim), claim)

    def item_id(self, url: str) -> str:
        """The URL itself, if it is no item's."""
        if url in self._ids:
            return url
        return self._exact.get(url) or self._loose.get(page_of(url), (0, url))[1]


def by_item(events: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The events, with an item's id wherever they have its URL."""
    urls = events.select("item_id").filter(are_urls("item_id")).unique().join(items, "item_id", "anti")["item_id"]
    if urls.is_empty():
        return events
    pages = Pages(items.select("item_id", "url").iter_rows())
    return events.with_columns(pl.col("item_id").replace(urls, pl.Series(map(pages.item_id, urls), dtype=pl.String)))
