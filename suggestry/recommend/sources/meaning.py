"""Items whose embeddings are near those of the reader's items, of one item, or of some words.

A request scans only the newest eligible items. The `semantic` model and the search index reach the whole archive.
"""

import numpy as np

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.tallies import first_eligible, largest
from suggestry.recommend.candidates import NO_CANDIDATES, Candidates, with_reason
from suggestry.recommend.embeddings import Embeddings, embeddings_of
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source
from suggestry.search.vectors import LEAST_LIKENESS, POWER

FEATURES = ("meaning/best", "meaning_last", "meaning_nearest")
_SIMILAR = reason_code("semantic", "similar")
_USUAL, _WHEN_NARROW = (20, 60, 2_000), (150, 400, 20_000)
"""How many items to find, of how many that are near the history's sum, of how many of the newest."""


def _retrieve(request: Request) -> Retrieved:
    if not len(request.history) or not (embeddings := embeddings_of(request.live)):
        return NOTHING
    count, shortlisted, scanned = _WHEN_NARROW if request.query.is_narrow else _USUAL
    read = embeddings.of(request.history)
    items, _ = _newest_near(request, embeddings, read.sum(axis=0) + read[0], shortlisted, scanned)
    cosines = np.maximum(embeddings.of(items) @ read.T, 0)
    scores = _summed(cosines) * (cosines.max(axis=1) >= LEAST_LIKENESS)
    best = largest(scores, count)
    best = best[scores[best] > 0]
    return Retrieved(items[best], scores[best, None], request.history[cosines[best].argmax(axis=1)])


MEANING = Source(_retrieve, _SIMILAR, count=_WHEN_NARROW[0], reason_weight=0.8)


def describe(request: Request, items: Indices, features: Scores) -> None:
    """Fill in the candidates' `FEATURES`, whichever source found them."""
    if len(request.history) and len(items) and (embeddings := embeddings_of(request.live)):
        cosines = np.maximum(embeddings.of(items) @ embeddings.of(request.history).T, 0)
        scores = _summed(cosines)
        features[:] = scores / (scores.max() + 1e-3), cosines[:, 0], cosines.max(axis=1)


def near_item(request: Request, item: int) -> Candidates:
    """Items near one in meaning. Cosines are squared, since embeddings give higher ones than words or readers."""
    if not (embeddings := embeddings_of(request.live)):
        return NO_CANDIDATES
    (vector,) = embeddings.of(np.array([item], np.int32))
    items, cosines = _newest_near(request, embeddings, vector, 100, _WHEN_NARROW[2])
    keep = cosines >= LEAST_LIKENESS
    return with_reason(items[keep], cosines[keep] ** 2, _SIMILAR, item)


def likeness(request: Request, item: int, others: Indices, by_words: Scores) -> Scores:
    """The others' likeness to an item by words, plus that in meaning, on the scale of `near_item`.

    Shared words count for less where the meanings are far apart, as they are then a coincidence.
    """
    if not (embeddings := embeddings_of(request.live)):
        return by_words
    cosines = embeddings.cosines(others, embeddings.of(np.array([item], np.int32))[0])
    has_no_vector, cosines = cosines == 0, np.maximum(cosines, 0)
    summed: Scores = by_words * np.minimum(cosines / LEAST_LIKENESS + has_no_vector, 1) + cosines**2
    return summed


def _newest_near(
    request: Request, embeddings: Embeddings, vector: Scores, count: int, scanned: int
) -> tuple[Indices, Scores]:
    items = first_eligible(request.live.catalogue.newest_first, request.eligible, scanned)
    cosines = embeddings.cosines(items, vector)
    best = largest(np.maximum(cosines, 0), count)
    return items[best], cosines[best]


def _summed(cosines: Scores) -> Scores:
    summed: Scores = (cosines**POWER).sum(axis=1)
    return summed
