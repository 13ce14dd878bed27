"""What a source of the live ranker is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suggestry.core.arrays import NO_ITEMS, Indices, Scores
from suggestry.recommend.request import Request


class Retrieved(NamedTuple):
    """Eligible items in any order, each with a row of signals and its reason's evidence."""

    items: Indices
    signals: Scores
    """The signals are zero or more. The first column says which items are the source's best."""
    evidence: Indices


NOTHING = Retrieved(NO_ITEMS, np.zeros((0, 1), np.float32), NO_ITEMS)


@dataclass(frozen=True)
class Source:
    """A way to find candidates. It must depend on the request alone, since a build replays it to train the ranker."""

    retrieve: Callable[[Request], Retrieved]
    reason: int
    count: int
    """How many of its best items become candidates."""
    signals: tuple[str, ...] = ()
    """The names of the columns that become features, for any candidate that it has retrieved."""
    smoothing: float = 0
    """What is added to the best signal before the others are divided by it, so that thin evidence stays small."""
    reason_weight: float = 1
    """Of the sources that propose an item, the one with the highest weight / (place + 3) gives the reason."""
    is_live: bool = False
    """Whether it draws on what is being read, and so counts toward `live.max_share`."""

    def candidates(self, request: Request) -> Retrieved:
        """The source's items. A live source has nothing if live reading is off, or if it fails."""
        if self.is_live:
            return request.from_graph(self.retrieve, request) or NOTHING
        return self.retrieve(request)


def in_order(items: Indices) -> Retrieved:
    """Items whose only signal is their place."""
    return Retrieved(items, FALLING[: len(items)], NO_EVIDENCES[: len(items)])


FALLING = (np.arange(1, 2001, dtype=np.float32) ** -0.5)[:, None].copy()
NO_EVIDENCES = np.full(len(FALLING), -1, np.int32)
