"""The weights that serve until a site has enough to learn from. With no dated reading, they keep the release's order."""

import numpy as np

from suggestry.core.arrays import Scores
from suggestry.recommend.features import FEATURES
from suggestry.recommend.request import Request

_OWN_LIST = FEATURES.index("release/best")
_LIKE_LAST, _FOREIGN = FEATURES.index("like_last"), FEATURES.index("foreign")
_BESIDE_AN_ITEM = 0.35
"""The weight of the reader's own list in "read next", which is about the item on the screen."""


def _weights(by_name: dict[str, float]) -> Scores:
    return np.array([by_name.get(name, 0) for name in FEATURES], np.float32)


_OF_RELEASE = _weights({"anyone/best": 0.25, "interest/best": 6, "similar/best": 0.7, "like_history": 1e-4})
_WITH_LIVE = _OF_RELEASE + _weights(
    {"near/best": 2, "after/best": 1, "neighbours/best": 1, "heat_1h/best": 1.2, "heat_12h/best": 0.8}
)


def fixed_relevance(request: Request, features: Scores, *, live: bool = True) -> Scores:
    """Above zero. Without `live`, it leaves out what is being read."""
    scores: Scores = features @ (_WITH_LIVE if live else _OF_RELEASE) + 1e-9
    scores += features[:, _OWN_LIST] * (_BESIDE_AN_ITEM if request.viewed else 1)
    if request.news:
        scores += features[:, _LIKE_LAST] ** 4
    return scores * (1 - 0.98 * features[:, _FOREIGN])
