"""Reading, weighted by how long ago it was."""

import numpy as np

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix, with_values

_FAINTEST = 1e-6
"""What reading from long ago still counts for, so that old items keep an order."""


def faded_likes(snapshot: Snapshot, half_life_days: float, *, undated: float = 0, by: str = "first") -> Matrix:
    """`likes`, each halved for every half-life since its `first` or `last` event. One with no time counts `undated`."""
    weights = np.nan_to_num(0.5 ** (snapshot.days_ago(snapshot.liked[by]) / half_life_days), nan=undated)
    return with_values(snapshot.likes, weights + _FAINTEST)


def recent_likes(snapshot: Snapshot) -> Matrix | None:
    """What each user has been reading lately, if the log has times."""
    return None if lacks_times(snapshot) else faded_likes(snapshot, 14, by="last")


def lacks_times(snapshot: Snapshot) -> str | None:
    return None if snapshot.liked["first"].count() else "events with times"
