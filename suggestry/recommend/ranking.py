"""The live ranker: one model over every source's candidates. A build trains it on what `featured` gives."""

from collections import Counter

import numpy as np

from suggestry.activity.heat import HOUR, LAST_READER, NOBODY
from suggestry.core.arrays import Floats, Scores
from suggestry.matrices.tallies import first_among
from suggestry.recommend import features
from suggestry.recommend.candidates import Candidates, joined
from suggestry.recommend.pooling import Pool, Pooler
from suggestry.recommend.request import Request
from suggestry.recommend.sources import (
    content,
    hot,
    interests,
    latest,
    neighbours,
    read_next,
    release_list,
    similar,
    walks,
)
from suggestry.recommend.sources.base import NOTHING

SOURCES = (
    release_list.OWN,
    release_list.FOR_ANYONE,
    hot.HOT,
    read_next.READ_NEXT,
    neighbours.NEIGHBOURS,
    walks.WALKS,
    similar.SIMILAR,
    content.CONTENT,
    latest.LATEST,
    interests.INTERESTS,
)
_POOLER = Pooler(SOURCES)
FEATURES = (*_POOLER.names, *features.NAMES)

_FIXED = {
    "release/best": 1,
    "anyone/best": 0.25,
    "interest/best": 6,
    "similar/best": 0.7,
    "near/best": 0.7,
    "after/best": 0.5,
    "neighbours/best": 0.4,
    "heat_1h/best": 1,
    "heat_12h/best": 0.6,
    "like_history": 1e-4,
}
"""The weights that serve until there is enough to learn from. With no dated reading, they keep the release's order."""
_WEIGHTS = np.array([_FIXED.get(name, 0) for name in FEATURES], np.float32)
_LIKE_LAST, _FOREIGN = FEATURES.index("like_last"), FEATURES.index("foreign")
_WATCHED, _A_CROWD = 20, 4
"""No reader may hold several of so many first places, except with items that have 2 ^ `_A_CROWD` readers an hour."""


async def ranked(request: Request) -> Candidates:
    """If one other reader is behind several of the best items, they keep one, and the rest is ranked without them."""
    await interests.look_up(request)
    found, heat = _rank(request, NOBODY)
    if pusher := _pusher(heat):
        reader, place = pusher
        others, _ = _rank(request, reader)
        pushed = found.take(slice(place, place + 1))
        others = others.take(others.items != pushed.items[0])
        pushed = pushed._replace(
            scores=others.scores[max(place - 1, 0) :][:1] if len(others.items) > place else pushed.scores
        )
        found = joined(others.take(slice(place)), pushed, others.take(slice(place, None)))
    return found


def featured(request: Request, muted: int = NOBODY) -> tuple[Pool, Floats]:
    """The candidates with their `FEATURES`, and their rows of heat."""
    retrieved = [
        (request.from_graph(source.retrieve, request, muted) or NOTHING)
        if source.is_live
        else source.retrieve(request, muted)
        for source in SOURCES
    ]
    pool = _POOLER.pool(retrieved, len(FEATURES), live_last=request.live.release.settings.live.max_share < 1)
    heat = request.live.activity.heat.of(pool.items, request.now, muted)
    features.describe(request, pool.items, heat, pool.features)
    if not len(request.history):
        request.degraded |= not (len(retrieved[0].items) or len(retrieved[-1].items))
    return pool, heat


def warm_up(request: Request) -> None:
    """Compile or load the kernels that a request for this item needs, so that no reader waits for them."""
    found, _ = _rank(request, NOBODY)
    first_among(found.items, found.items)


def _rank(request: Request, muted: int) -> tuple[Candidates, Floats]:
    pool, heat = featured(request, muted)
    ranker = request.live.ranker
    # The log cannot teach what a profile is worth, since it does not say when one was filled in.
    if ranker and (len(request.history) or not (request.interests or request.stated("discipline"))):
        scores = ranker.relevance(pool.features, FEATURES)
    else:
        scores = _by_fixed_weights(pool.features, has_news=bool(request.news))
    order = (-scores).argsort(kind="stable")
    return Candidates(pool.items, scores, pool.reasons, pool.evidence).take(order), heat[order[:_WATCHED]]


def _by_fixed_weights(values: Scores, *, has_news: bool) -> Scores:
    scores: Scores = values @ _WEIGHTS + 1e-9
    if has_news:
        scores += values[:, _LIKE_LAST] ** 4
    return scores * (1 - 0.98 * values[:, _FOREIGN])


def _pusher(heat: Floats) -> tuple[int, int] | None:
    """The first reader who was the last to read over one in ten of the best items, and the place of their best."""
    readers = np.where(heat[:, HOUR] < _A_CROWD, heat[:, LAST_READER], NOBODY).tolist()
    counts = Counter[float]()
    for place, reader in enumerate(readers):
        if reader != NOBODY:
            counts[reader] += 1
            if counts[reader] > place // 10 + 1:
                return int(reader), readers.index(reader)
    return None
