"""The live ranker: the next-read model scores every source's candidates, and the click model corrects it."""

from collections.abc import Sequence

import numpy as np

from suggestry.core.arrays import Order, Scores
from suggestry.core.matrices.tallies import descending, first_among
from suggestry.ranking.compiled import CompiledNetwork
from suggestry.recommend.candidates import Candidates
from suggestry.recommend.features import FEATURES, featured
from suggestry.recommend.fixed_ranker import fixed_relevance
from suggestry.recommend.goals import for_the_goal
from suggestry.recommend.pooling import Pool
from suggestry.recommend.request import Request
from suggestry.recommend.sources import interests
from suggestry.recommend.sources.ranked import SOURCES

_PERSONAL = [FEATURES.index(name) for name in ("release", "interest")]
_HEAT_NAME = "heat_12h"
_HEAT, _FOREIGN = FEATURES.index(_HEAT_NAME), FEATURES.index("foreign")
_LIVE = [each.reason for each in SOURCES if each.is_live]


def rank(requests: Sequence[Request]) -> list[Candidates]:
    """Each request's candidates, best first."""
    for request in requests:
        interests.look_up(request)
    pools = featured(requests)
    scores = list(map(_relevance, requests, pools))
    return list(map(_in_order, requests, pools, scores))


def warm_up(request: Request) -> None:
    """Compile or load the kernels that a request needs, so that no reader waits for them."""
    (found,) = rank([request])
    first_among(found.items, found.items)


def _relevance(request: Request, pool: Pool) -> Scores:
    if not len(request.history):
        request.degraded |= not pool.features[_PERSONAL].any()
    # The log cannot teach what a profile is worth, since it does not say when one was filled in.
    ranker = None if request.has_only_a_new_profile else request.live.ranker
    next_read = _learnt_relevance(ranker, pool.features) if ranker else fixed_relevance(request, pool.features)
    return for_the_goal(request, pool, next_read)


def _in_order(request: Request, pool: Pool, scores: Scores) -> Candidates:
    order = descending(scores)
    scores = scores[order]
    if request.max_share < 1:
        released = np.lexsort((-fixed_relevance(request, pool.features, live=False), np.isin(pool.reasons, _LIVE)))
        order = _within_share(order, released, request.max_share)
    return Candidates(pool.items[order], scores, pool.reasons[order], pool.evidence[order])


def _learnt_relevance(ranker: CompiledNetwork, features: Scores) -> Scores:
    """A story with more readers than any in training gains those readers' share of all the candidates' reading."""
    scores, heat, highest = ranker.relevance(features, FEATURES), features[_HEAT], ranker.highest.get(_HEAT_NAME)
    if highest is not None and len(heat) and (hottest := heat.item(heat.argmax())) > highest:
        readers, record = np.exp2(heat - hottest), 2 ** (highest - hottest)
        scores += np.maximum(readers - record, 0) * (1 - features[_FOREIGN]) * (scores.sum() / readers.sum())
    return scores


def _within_share(live: Order, released: Order, share: float) -> Order:
    """The first order fills no more than its share of the places so far, and the second fills the others.

    >>> _within_share(np.array([3, 2, 1, 0]), np.array([0, 1, 2, 3]), 0.5).tolist()
    [0, 3, 1, 2]
    """
    orders, placed = (iter(released.tolist()), iter(live.tolist())), dict[int, None]()
    for place in range(len(live)):
        is_live = int((place + 1) * share + 1e-9) > int(place * share + 1e-9)
        placed[next(row for row in orders[is_live] if row not in placed)] = None
    return np.array(list(placed), np.intp)
