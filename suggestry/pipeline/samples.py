"""The lists that a release would serve to a fixed panel of readers, made by the code that serves."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from suggestry.bundle.release import Release
from suggestry.bundle.search_index import open_index
from suggestry.core.hashing import hash_value
from suggestry.core.times import DAY
from suggestry.data.tables import ANYONE
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request, SearchResult
from suggestry.recommend.routes import LATEST, RECOMMENDATIONS
from suggestry.recommend.stages import make_page
from suggestry.releases.validation.measures import sameness
from suggestry.releases.validation.pairing import regular_readers
from suggestry.search.index import SearchIndex
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Erase

LIST_LENGTH = 10
_PANEL, _MEMBERS, _NEWCOMERS, _READ_NEXT = 200, 8, 2, 3
_PAGES, _FEWEST_PAGES, _READ_NEXT_LENGTH = 50, 20, 4
"""On a site with fewer articles than the fewest, any list must repeat itself."""


@dataclass(frozen=True)
class SampleItem:
    item_id: str
    title: str
    """The id, if the item has no title."""
    note: str
    """The reason for a recommendation. In a history, whether the item was not liked."""


@dataclass(frozen=True)
class Sample:
    user_id: str
    """`ANYONE` for a new visitor."""
    history: list[SampleItem]
    """For "read next", the item on the screen."""
    candidate: list[SampleItem]
    live: list[SampleItem]


@dataclass(frozen=True)
class ShownItem:
    """An item, and the share of the panel who have it on their first page."""

    item_id: str
    title: str
    candidate: float
    live: float | None


class Preview:
    """A release as a worker would serve it at one moment, before anything is posted."""

    def __init__(self, home: Home, release: Release, now: float, erased: Collection[str] = ()) -> None:
        self._home, self.release, self._now = home, release, now
        self._state = LiveState(release)
        for user_id in erased:
            self._state.apply(Erase(user_id=user_id), now)
        self._state.settle()

    def request(self, query: Query) -> Request:
        """With the reader's interests searched for by their words."""
        request = Request(self._state, query, self._now)
        for search in RECOMMENDATIONS.searches(request):
            hits = self._index.search(search.text, search.by_words, is_interest=search.is_interest)
            request.fetched.searches[search.text] = SearchResult(hits, [])
        return request

    def first_pages(self, queries: Sequence[Query]) -> list[list[SampleItem]]:
        pages = (make_page(RECOMMENDATIONS, self.request(query)).entries for query in queries)
        return [
            [self._line(self.release.item_ids.find(each.id) or 0, each.reason.text) for each in page] for page in pages
        ]

    @cached_property
    def _index(self) -> SearchIndex:
        return open_index(self.release, self._home.folder("cache", "search"))

    def history(self, user_id: str) -> list[SampleItem]:
        reader = self.release.reader(user_id)
        latest = zip(reader.seen[:LIST_LENGTH], reader.liked, strict=False)
        return [self._line(item, "" if liked else "not liked") for item, liked in latest]

    def median_age_days(self, pages: list[list[SampleItem]]) -> float | None:
        items = [self.release.item_ids.find(each.item_id) for page in pages for each in page]
        appeared = self._state.catalogue.facts.appeared[np.array(items, np.intp)]
        dated = appeared[~np.isnan(appeared)]
        return max(self._now - float(np.median(dated)), 0) / DAY if len(dated) else None

    def _line(self, item: int, note: str) -> SampleItem:
        item_id = self.release.item_ids.text(item)
        return SampleItem(item_id, self.release.titles.text(item) or item_id, note)


@dataclass(frozen=True)
class Exposure:
    """What the panel's first pages hold."""

    shares: dict[str, float]
    """Of the pages, for each item that is on any, the most shown first."""
    titles: dict[str, str]
    sameness: float
    median_age_days: float | None

    @classmethod
    def of(cls, preview: Preview, panel: list[str]) -> "Exposure":
        pages = preview.first_pages([_query(user_id) for user_id in panel])
        counts = Counter(each.item_id for page in pages for each in page)
        return cls(
            {item_id: count / len(pages) for item_id, count in counts.most_common()},
            {each.item_id: each.title for page in pages for each in page},
            sameness(np.fromiter(counts.values(), np.int64), sum(map(bool, pages))),
            preview.median_age_days(pages),
        )


@dataclass(frozen=True)
class ReadNext:
    """How much a new visitor's "read next" differs from one article's page to another's."""

    pages: int
    sameness: float
    warning: str | None

    @classmethod
    def of(cls, preview: Preview, item_ids: list[str]) -> "ReadNext":
        known = [each for each in item_ids if preview.release.item_ids.find(each) is not None]
        lists = preview.first_pages([replace(_query(ANYONE, each), limit=_READ_NEXT_LENGTH) for each in known])
        counts, warning = Counter((each.item_id, each.title) for page in lists for each in page), None
        for (_, title), count in counts.most_common(1):
            if count > len(lists) / 2 and len(lists) >= _FEWEST_PAGES:
                warning = (
                    f"“{title}” is in “Read next” under {count} of the {len(lists)} newest articles. "
                    "A higher `relatedness` for the client keeps more places for articles on each page's subject."
                )
        return cls(len(lists), sameness(np.fromiter(counts.values(), np.int64), sum(map(bool, lists))), warning)


def newest_articles(preview: Preview) -> list[str]:
    return [each.id for each in make_page(LATEST, preview.request(Query(limit=_PAGES))).entries]


def choose_panel(candidate: Release, live: Release | None, erased: Collection[str]) -> list[str]:
    """The regular readers whose ids hash lowest, so that a reviewer meets the same ones build after build.

    They are readers of both releases, if there are any such.
    """
    readers = regular_readers(candidate)
    if live and (known := readers.is_in(regular_readers(live).implode())).any():
        readers = readers.filter(known)
    return _lowest(_PANEL, readers, erased)


def most_shown(new: Exposure, old: Exposure | None) -> list[ShownItem]:
    return [
        ShownItem(item_id, new.titles[item_id], share, old.shares.get(item_id, 0) if old else None)
        for item_id, share in list(new.shares.items())[:LIST_LENGTH]
    ]


def user_samples(new: Preview, old: Preview | None, panel: list[str], erased: Collection[str]) -> list[Sample]:
    """Some of the panel, then users who have a profile but have read nothing, and last a new visitor."""
    readers = pl.DataFrame(new.release.parts["readers"].select(["user_id", "seen", "own"]))
    unread = readers.filter(pl.col("seen").list.len() == 0, pl.col("own").list.len() == 0)["user_id"]
    users = [*panel[:_MEMBERS], *_lowest(_NEWCOMERS, unread, erased), ANYONE]
    return _samples(new, old, [_query(user_id) for user_id in users], [new.history(user_id) for user_id in users])


def read_next_samples(new: Preview, old: Preview | None, visitor: Sample) -> list[Sample]:
    """What a new visitor gets under each of the first items of their list."""
    opened = [SampleItem(each.item_id, each.title, "") for each in visitor.candidate[:_READ_NEXT]]
    return _samples(new, old, [_query(ANYONE, each.item_id) for each in opened], [[each] for each in opened])


def _samples(
    new: Preview, old: Preview | None, queries: list[Query], histories: list[list[SampleItem]]
) -> list[Sample]:
    live = old.first_pages(queries) if old else [[] for _ in queries]
    rows = zip(queries, histories, new.first_pages(queries), live, strict=True)
    return [Sample(query.user_id or ANYONE, *lists) for query, *lists in rows]


def _query(user_id: str, *item_ids: str) -> Query:
    return Query(limit=LIST_LENGTH, user_id=user_id or None, item_ids=item_ids, is_under_article=bool(item_ids))


def _lowest(count: int, user_ids: pl.Series, erased: Collection[str]) -> list[str]:
    return heapq.nsmallest(count, (each for each in user_ids if each != ANYONE and each not in erased), key=hash_value)
