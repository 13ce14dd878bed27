"""Find the item that a page's URL means, as web analytics records it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self
from urllib.parse import unquote

import polars as pl

from suggestry.data.tables import EARLIER_URLS

_STARTS = ("http://", "https://", "/")
_PARTS = re.compile(r"(?is)(?:(?:https?:)?//(?:[^/?#]*@)?(?P<host>[^/?#]*))?(?P<path>[^?#]*)\??(?P<query>[^#]*)")
_NOT_OF_THE_SITE = re.compile(r"^(www|m|amp)\.(?=.+\.)|:(80|443)$")
_INDEX = re.compile(r"/index\.(html?|php)$")
_AMP_CACHE = re.compile(r"(?<=//)[\w-]+\.cdn\.ampproject\.org/[cv]/(s/)?")
_AMP_PATH = re.compile(r"^/amp(?=/[^?])|(?<=[^/])[/.]amp(?=(\.html)?(\?|$))")
_AMP_PARAMETER = re.compile(r"(?i)(amp|amp_js_v|amp_gsa|usqp)(=|$)|(output|outputType|format)=amp$")
_TRACKING = re.compile(
    r"(?i)((utm|mtm|pk|hsa|mc|at|ns|vero|oly|gad)_\w+|(g|d|fb|ms|tw|tt|y|ys)clid|msclkid|[gw]braid|gclsrc|srsltid"
    r"|_ga|_gl|_hsenc|_hsmi|__hs\w+|igshid|igsh|mkt_tok|li_fat_id|s_cid|cmpid|ref_src|ref_url|_kx|ck_subscriber_id"
    r"|xtor|ncid|ocid|smid|wt_mc|wt\.mc_id|rss)(=|$)"
    r"|(source|src|ref|from|via|origin|partner|emc|cmp|mod|track|traffic_source)=(rss|atom|feed)"
)


def is_url(text: str) -> bool:
    """Whether a text is a web address, or a bare path."""
    return text.startswith(_STARTS)


def are_urls(column: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(column).str.starts_with(start) for start in _STARTS).fill_null(False)


def without_tracking(url: str) -> str:
    """A URL without the parameters that only say where a reader came from.

    >>> without_tracking("https://blog.example/?source=rss-77&p=7#xtor=RSS-1")
    'https://blog.example/?p=7'
    """
    address, _, fragment = url.partition("#")
    path, _, query = address.partition("?")
    query = "&".join(each for each in query.split("&") if not _TRACKING.match(each))
    return path + f"?{query}" * bool(query) + f"#{fragment}" * bool(fragment and not _TRACKING.match(fragment))


def _split(url: str) -> tuple[str, str]:
    """A URL's host, which a bare path lacks, and its path and query, each in one canonical form."""
    parts = _PARTS.match(_AMP_CACHE.sub("", url, count=1))
    assert parts  # Every part is optional.
    kept = (
        each for each in parts["query"].split("&") if each and not (_TRACKING.match(each) or _AMP_PARAMETER.match(each))
    )
    path, query = _INDEX.sub("", unquote(parts["path"])).strip("/"), "&".join(sorted(kept))
    return _NOT_OF_THE_SITE.sub("", (parts["host"] or "").lower()), f"/{path}" + f"?{query}" * bool(query)


def host_of(url: str) -> str:
    """A URL's host, without `www.` or a usual port."""
    return _split(url)[0]


def page_of(url: str) -> str:
    """A URL's canonical page: without its scheme, `www.`, tracking, fragment, `index.html` or trailing slash.

    >>> page_of("https://www.Blog.example/caf%C3%A9/index.html?utm_source=mail&p=7#comments")
    'blog.example/café?p=7'
    """
    return "".join(_split(url))


def path_of(url: str) -> str:
    """The path and query that all forms of a page's address share, the AMP version's among them."""
    return _AMP_PATH.sub("", _split(url)[1])


class _Claim(NamedTuple):
    item_id: str
    url: str
    host: str


class Pages:
    """Finds the item for a URL: by its id, then by its exact `url`, then the item with the shortest `url` of that page.

    A hidden item, or one whose `url` has since changed, is matched only if no other item has that page. A bare path
    is matched only if one host has it.
    """

    def __init__(self, items: Iterable[tuple[str, str | None, list[str] | None, bool]]) -> None:
        """Each item is its id, `url`, `earlier_urls` and `hidden`."""
        self._urls: dict[str, str | None] = {}
        self._hidden: set[str] = set()
        self._claims: dict[str, set[_Claim]] = defaultdict(set)
        """For each path, every item that has ever had it."""
        for item in items:
            self.put(*item)

    @classmethod
    def of(cls, items: pl.DataFrame) -> Self:
        earlier = items.get_column(EARLIER_URLS, default=pl.repeat(None, items.height, eager=True))
        return cls(items.select("item_id", "url", earlier, "hidden").iter_rows())

    def put(self, item_id: str, url: str | None, earlier_urls: list[str] | None, hidden: bool) -> None:
        for address in (url, *(earlier_urls or ())):
            if address and is_url(address):
                host, path = _split(address)
                self._claims[path].add(_Claim(item_id, address, host))
        self._urls[item_id] = url
        (self._hidden.add if hidden else self._hidden.discard)(item_id)

    def item_id(self, url: str) -> str:
        """The id of the item at a URL, or the URL itself if there is none."""
        if (is_an_id := url in self._urls) and url not in self._hidden:
            return url
        ranked = (
            (item_id in self._hidden or theirs != self._urls[item_id], theirs != url, len(theirs), item_id)
            for item_id, theirs, _ in self._claims_to(url)
        )
        has_lapsed, is_loose, _, item_id = min(ranked, default=(False, False, 0, url))
        return url if is_an_id and (has_lapsed or is_loose) else item_id

    def _claims_to(self, url: str) -> list[_Claim]:
        host, path = _split(url)
        claims = self._claims.get(path) or self._claims.get(_AMP_PATH.sub("", path)) or set()
        if host:
            return [each for each in claims if each.host == host]
        current = [each for each in claims if each.url == self._urls[each.item_id]] or list(claims)
        return current if len({each.host for each in current}) == 1 else []


def by_item(events: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The events, with an item's id wherever they have its URL."""
    visible = items.select("item_id", "hidden").remove(pl.col("hidden"))
    urls = events.select("item_id").filter(are_urls("item_id")).unique().join(visible, "item_id", "anti")["item_id"]
    if urls.is_empty():
        return events
    pages = Pages.of(items)
    return events.with_columns(pl.col("item_id").replace(urls, pl.Series(map(pages.item_id, urls), dtype=pl.String)))
