"""What a continuous query does for a user's list: it supplies one, or reorders it."""

import numpy as np

from suggestry.recommend.adjustments.boosts import boosted
from suggestry.recommend.adjustments.shuffle import discount_and_dither
from suggestry.recommend.candidates import Candidates, joined, with_reason
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request

_PREDICTED = reason_code("stream", "predicted")


def lead(request: Request, found: Candidates) -> Candidates:
    """Put first what reaches the `api` sink of the client's query, if it has one."""
    if not request.client.stream:
        return found
    items = np.array(request.live.catalogue.works_of(request.fetched.stream_list or ()), np.int32)
    request.degraded = not request.eligible[items].any()
    best = found.scores[0] if len(found.scores) else 1
    leading = with_reason(items, best * (1 + 1 / np.arange(1, len(items) + 1)), _PREDICTED)
    return joined(discount_and_dither(request, boosted(request, leading)), found)


def rerank(request: Request, found: Candidates) -> Candidates:
    """Order items by a weighted mean of their position in the list and their position by predicted rating."""
    if not (rating_of := request.fetched.rating_of):
        return found
    ratings = [rating_of(request.live.catalogue.id_and_card(item)[0]) for item in found.items.tolist()]
    weight, by_rating = request.client.rerank_weight, np.negative(ratings).argsort(kind="stable").argsort()
    return found.reordered((weight * by_rating + (1 - weight) * np.arange(len(ratings))).argsort(kind="stable"))
