"""The weights that serve until a site has enough to learn from. With no dated reads, they keep the release's order."""

import numpy as np

from suggestry.core.arrays import Scores
from suggestry.recommend.features import FEATURES
from suggestry.recommend.request import Request

_OWN_LIST, _SIMILAR = FEATURES.index("release/best"), FEATURES.index("similar/best")
_LIKE_LAST, _FOREIGN = FEATURES.index("like_last"), FEATURES.index("foreign")
_MEANING_LAST = FEATURES.index("meaning_last")


def _weights(by_name: dict[str, float]) -> Scores:
    return np.array([by_name.get(name, 0) for name in FEATURES], np.float32)


_RELEASED = _weights({"anyone/best": 0.25, "interest/best": 6, "like_history": 1e-4, "meaning/best": 4e-4})
_WITH_HEAT = _RELEASED + _weights({"heat_1h/best": 1.2, "heat_12h/best": 0.5, "heat_2d/best": 0.3})
_WITH_NEW_READS = _WITH_HEAT + _weights({"near/best": 1.5, "after/best": 1, "neighbours/best": 0.5})


def fixed_relevance(request: Request, features: Scores, *, live: bool = True) -> Scores:
    """Each candidate's relevance, which is above zero. Without `live`, current reading does not count.

    The reader's own list counts for less, and what is like their last items for more, where those items are on the
    screen or are all that is known of them.
    """
    has_new_reads = len(request.new_reads) > 0
    weights = (_WITH_NEW_READS if has_new_reads else _WITH_HEAT) if live else _RELEASED
    scores: Scores = (weights @ features + 1e-9).astype(np.float32, copy=False)
    is_regular = request.stored_list and len(request.reader.seen)
    own, similar = (0.35, 3) if request.viewed or not is_regular else (1, 0.7)
    if has_new_reads:
        scores += similar * (features[_SIMILAR] + features[_LIKE_LAST] ** 4 + features[_MEANING_LAST] ** 3)
    scores += features[_OWN_LIST] * (own if has_new_reads else 1)
    scores *= 1 - 0.98 * features[_FOREIGN]
    return scores
