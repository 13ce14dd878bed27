"""The bound on one reader's pull on other readers' lists.

When a reader moves on from an item, their read of it is *unconfirmed* until somebody else reads that item. A reader's
*pull* is their number of unconfirmed reads, and is tallied as events are applied. Each of the ranker's live sources
finds the dominant readers among those that it draws on, and leaves out their unconfirmed reads. So whoever reads many
items in order to promote them lifts only the one that they are at.
"""

from typing import NamedTuple

import numpy as np

from suggestry.core.arrays import Indices, with_room
from suggestry.core.matrices.tallies import in_loops

NOBODY = -1
Muted = tuple[int, int]
"""The readers whose unconfirmed reads are left out."""
NONE_MUTED = (NOBODY, NOBODY)

_COUNTERS = 1 << 18
"""Users share this many counters, so that memory does not grow with their number."""
_HALVED_AFTER_SECONDS = 3600


class Pull(NamedTuple):
    last_reader: Indices
    """For each item, the user who read it last, or `NOBODY`."""
    unconfirmed_by: Indices
    """For each item, its last reader if they have moved on, or else `NOBODY`."""
    counts: Indices

    @classmethod
    def empty(cls) -> "Pull":
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(_COUNTERS, np.int32))

    def with_room_for(self, items: int) -> "Pull":
        return Pull(
            with_room(self.last_reader, items, NOBODY), with_room(self.unconfirmed_by, items, NOBODY), self.counts
        )


@in_loops
def set_unconfirmed(pull: Pull, item: int, user: int) -> None:
    """Say whose read of an item is unconfirmed, which may be `NOBODY`'s."""
    if pull.unconfirmed_by[item] != NOBODY:
        pull.counts[pull.unconfirmed_by[item] % _COUNTERS] -= 1
    if user != NOBODY:
        pull.counts[user % _COUNTERS] += 1
    pull.unconfirmed_by[item] = user


@in_loops
def is_muted(pull: Pull, item: int, muted: Muted) -> bool:
    """Whether an item's last read is left out."""
    reader = pull.unconfirmed_by[item]
    return bool(reader != NOBODY and reader in muted)


@in_loops
def pull_of(pull: Pull, user: int, seconds_ago: float) -> float:
    """A user's pull through a read that they made so long ago."""
    return float(pull.counts[user % _COUNTERS] / (1 + max(seconds_ago, 0) / _HALVED_AFTER_SECONDS))
