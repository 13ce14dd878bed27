"""Items that match some words: from the release's index, and among those that have been put since."""

from collections.abc import Iterator

from suggestry.recommend.candidates import Candidates, best_first
from suggestry.recommend.query import MAX_DEPTH
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request, Search
from suggestry.recommend.sources import charts

_MATCHES = reason_code("search", "search")
_HITS, _HITS_WHEN_NARROW = MAX_DEPTH + 100, 5_000
_LEAST_SHARE = 0.2
"""The share of a query's terms that an item must have, if it was put since the release."""
_TREND_BOOST = 0.25
"""How much a hit gains, at most, for being new or popular, and again for trending."""


def searches(request: Request) -> list[Search]:
    limit = _HITS_WHEN_NARROW if request.query.is_narrow else _HITS
    return [Search(request.query.words, limit, limit)]


def matches(request: Request) -> Candidates:
    """By BM25, on one scale with the new items' matches, plus likeness of meaning. What is much read gets a lift."""
    text, live = request.query.words, request.live
    catalogue, (by_words, by_meaning) = live.catalogue, request.fetched.searches[text]
    best = max((score for _, score in by_words or ()), default=1)
    released = catalogue.numbered(by_words or ())
    scores = {item: score / best for item, score in released.items() if item not in catalogue.fresh}
    scores |= {item: share * (1 + _TREND_BOOST) for item, share in catalogue.fresh.match(text, _LEAST_SHARE).items()}
    for item, cosine in catalogue.numbered(by_meaning or ()).items():
        scores[item] = scores.get(item, 0) + cosine
    for chart in filter(None, map(live.release.charts.get, ("popular", "trending"))):
        lifts = 1 + _TREND_BOOST * chart.scores / chart.scores[0]
        for item, lift in zip(chart.items.tolist(), lifts.tolist(), strict=True):
            if item in scores:
                scores[item] *= lift
    found = best_first(scores, _MATCHES)
    return charts.within_discipline(request, found._replace(items=catalogue.found_as(found.items)))


def if_it_failed(request: Request) -> Iterator[Candidates]:
    """The charts, if the search has failed. Otherwise it has only what matches, so its list may be short."""
    return charts.filling(request) if request.degraded else iter(())
