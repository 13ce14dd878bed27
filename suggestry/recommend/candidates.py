"""What one stage of a request hands to the next."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from suggestry.core.arrays import NO_ITEMS, Indices

NO_EVIDENCE = -1
Row = tuple[int, int, int]
"""An item, the code of its reason, and the evidence."""


class Candidates(NamedTuple):
    """Items, best first, in arrays of one length."""

    items: Indices
    scores: NDArray[Any]
    """The scores are above zero, and in descending order."""
    reasons: Indices
    """Codes from `reasons.reason_code`, which say the source and the kind of reason."""
    evidence: Indices
    """What fills in each reason, such as an item. The kind of reason says what it is."""

    def take(self, positions: NDArray[Any] | slice) -> "Candidates":
        return Candidates(
            self.items[positions], self.scores[positions], self.reasons[positions], self.evidence[positions]
        )

    def rows(self) -> Iterator[Row]:
        """The candidates as lazy rows, since most pages need only the first few."""
        return zip(self.items.data, self.reasons.data, self.evidence.data, strict=True)

    def reordered(self, order: NDArray[Any]) -> "Candidates":
        """The candidates in another order. The scores keep their positions, so that they still descend."""
        return Candidates(self.items[order], self.scores, self.reasons[order], self.evidence[order])


NO_CANDIDATES = Candidates(NO_ITEMS, np.zeros(0), NO_ITEMS, NO_ITEMS)


def with_reason(items: Indices, scores: NDArray[Any], reason: int, evidence: ArrayLike = NO_EVIDENCE) -> Candidates:
    """Candidates that all have one kind of reason."""
    codes = np.empty((2, len(items)), np.int32)
    codes[0], codes[1] = reason, evidence
    return Candidates(items, scores, codes[0], codes[1])


def best_first(scores: Mapping[int, float], reason: int) -> Candidates:
    """Candidates from scores by item. Ties go to the newest item, which has the highest number."""
    items = sorted(scores, key=lambda item: (-scores[item], -item))
    return with_reason(np.array(items, np.int32), np.array([scores[item] for item in items]), reason)


def joined(*lists: Candidates) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*lists, strict=True)))


def inserted(found: Candidates, one: Candidates, place: int) -> Candidates:
    """The candidates with one item put at a position, whose score it takes, and removed from any other."""
    found = found.take(found.items != one.items[0])
    if len(found.items):
        one = one._replace(scores=found.scores[min(place, len(found.items) - 1), None])
    return joined(found.take(slice(place)), one, found.take(slice(place, None)))


def moved(found: Candidates, position: int, place: int) -> Candidates:
    """The candidates with the item at `position` moved up to `place`."""
    if position <= place:
        return found
    order = np.arange(len(found.items))
    order[place + 1 : position + 1] -= 1
    order[place] = position
    return found.reordered(order)
