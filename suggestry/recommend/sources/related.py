"""Articles on the subject of the page's own: those whose headline or meaning is near it, whoever has read them."""

import numpy as np

from suggestry.core.arrays import Indices, Scores
from suggestry.core.times import DAY
from suggestry.recommend.activity.heat import TWO_DAYS
from suggestry.recommend.candidates import NO_CANDIDATES, Candidates, with_reason
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources import meaning
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source

RELATED_REASON = reason_code("related", "similar")
ON_THE_SUBJECT, _CLOSE = 0.08, 0.15
"""The likeness at which an article counts as related, and at which it may stand in a list that goes by nothing else.

One uncommon word in common between two long headlines reaches the first, and between two short ones the second.
"""
_COUNT, _POSTINGS = 20, 600
_FRESH_FOR = 7 * DAY
_MOST_GAIN = 0.25
"""The share by which an article's score rises at most for being fresh, and again for being much read."""


def likeness(request: Request, page: int, items: Indices) -> Scores:
    """Each item's likeness to a page's article: the cosine of their headlines, plus their nearness in meaning."""
    by_words = request.live.catalogue.headlines.cosines(request.subject, items)[:, 0]
    return meaning.likeness(request, page, items, by_words)


def closely_related(request: Request) -> Candidates:
    """The `related` list: the nearest first, with a lift for the fresh and the well read. It may be short."""
    if (page := request.page) is None:
        return NO_CANDIDATES
    items, scores = _nearest(request, page, _CLOSE)
    ages = np.maximum(request.now - request.live.catalogue.facts.appeared[items], 0)
    readers = np.exp2(request.live.activity.heat.unaided(items, request.now, request.muted)[:, TWO_DAYS])
    scores *= 1 + _MOST_GAIN * np.nan_to_num(1 / (1 + ages / _FRESH_FOR))
    scores *= 1 + _MOST_GAIN * readers / (readers.max(initial=0) + 2)
    order = (-scores).argsort(kind="stable")
    return with_reason(items[order], scores[order], RELATED_REASON, page)


def _nearest(request: Request, page: int, least: float) -> tuple[Indices, Scores]:
    headlines, count = request.live.catalogue.headlines, _COUNT + request.query.depth
    items = headlines.nearest(request.subject, request.eligible, count, _POSTINGS)
    if len(by_meaning := meaning.near_item(request, page).items):
        items = np.union1d(items, by_meaning[:count])
    scores = likeness(request, page, items)
    is_near = scores >= least
    return items[is_near], scores[is_near]


def _retrieve(request: Request) -> Retrieved:
    if (page := request.page) is None:
        return NOTHING
    items, scores = _nearest(request, page, ON_THE_SUBJECT)
    return Retrieved(items, scores[:, None].copy(), np.full_like(items, page))


RELATED = Source(_retrieve, RELATED_REASON, count=50, reason_weight=1.5)
