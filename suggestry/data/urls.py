"""Find the item that a page's URL means, as web analytics records it."""

import re
from collections import defaultdict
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
    """A URL's canonical page: without its scheme, tracking parameters, fragment or trailing slash.

    >>> page_of("https://Blog.example/caf%C3%A9/?utm_source=mail&p=7#comments")
    'blog.example/café?p=7'
    """
    host, path, query = parts.groups() if (parts := _PARTS.match(url)) else ("", url, "")
    kept = sorted(each for each in query.split("&") if each and not _TRACKING.match(each))
    return f"{host.lower()}{unquote(path).rstrip('/')}?{'&'.join(kept)}"


class Pages:
    """Finds the item for a URL: by its id, then by its exact `url`, then the item with the shortest `url` of that page.

    A hidden item, or one whose `url` has since changed, is matched only if no other item has that page.
    """

    def __init__(self, items: Iterable[tuple[str, str | None, bool]]) -> None:
        self._urls: dict[str, str | None] = {}
        self._hidden: set[str] = set()
        self._claims: dict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each page, the (item id, `url`) of every item that has ever had it."""
        for item_id, url, hidden in items:
            self.put(item_id, url, hidden)

    def put(self, item_id: str, url: str | None, hidden: bool) -> None:
        if url and is_url(url) and url != self._urls.get(item_id):
            self._claims[page_of(url)].append((item_id, url))
        self._urls[item_id] = url
        (self._hidden.add if hidden else self._hidden.discard)(item_id)

    def item_id(self, url: str) -> str:
        """The id of the item at a URL, or the URL itself if there is none."""
        if (is_an_id := url in self._urls) and url not in self._hidden:
            return url
        claims = (
            (item_id in self._hidden or theirs != self._urls[item_id], theirs != url, len(theirs), item_id)
            for item_id, theirs in self._claims.get(page_of(url), ())
        )
        has_lapsed, is_loose, _, item_id = min(claims, default=(False, False, 0, url))
        return url if is_an_id and (has_lapsed or is_loose) else item_id


def by_item(events: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The events, with an item's id wherever they have its URL."""
    visible = items.select("item_id", "hidden").remove(pl.col("hidden"))
    urls = events.select("item_id").filter(are_urls("item_id")).unique().join(visible, "item_id", "anti")["item_id"]
    if urls.is_empty():
        return events
    pages = Pages(items.select("item_id", "url", "hidden").iter_rows())
    return events.with_columns(pl.col("item_id").replace(urls, pl.Series(map(pages.item_id, urls), dtype=pl.String)))
