"""Reading, weighted by how long ago it was."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.matrices.rows import Matrix, with_values
from suggestry.data.snapshot import Snapshot

_FAINTEST = 1e-6
"""What reading from long ago still counts for, so that old items keep an order."""
_MOST_SAY, _A_CROWD = 0.1, 20
_LONG_WEEKEND = timedelta(days=3)


def days_old(snapshot: Snapshot, times: pl.Series) -> NDArray[np.float64]:
    """`Snapshot.days_ago`, but counting any weekend at the end of the log, which is too quiet to move `now`.

    A ranker learns from cuts at fixed dates, in which such days have passed. It must find them so when it serves.
    """
    if not (now := snapshot.now):
        return snapshot.days_ago(times)
    newest = snapshot.days["newest"]
    return snapshot.days_ago(
        times - (max(newest.filter(newest.is_between(now, now + _LONG_WEEKEND)), default=now) - now)
    )


def faded_likes(snapshot: Snapshot, half_life_days: float, *, undated: float = 0, by: str = "first") -> Matrix:
    """`likes`, each halved for every half-life since its `first` or `last` event. One with no time counts `undated`."""
    weights = np.nan_to_num(0.5 ** (days_old(snapshot, snapshot.liked[by]) / half_life_days), nan=undated)
    return with_values(snapshot.likes, weights + _FAINTEST)


def chart_votes(snapshot: Snapshot, half_life_days: float, *, undated: float = 0) -> Matrix:
    """`faded_likes` for a chart that everyone sees, so `bounded`."""
    likes = faded_likes(snapshot, half_life_days, undated=undated)
    return with_values(likes, bounded(snapshot.liked["user"].to_numpy(), likes.data))


def bounded(users: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Scaled so that no user's weights come to over a tenth of all the others', once there is a crowd of users.

    Without this, whoever reads most on a quiet day would write the chart alone.
    """
    totals = np.bincount(users, weights)
    if np.count_nonzero(np.bincount(users)) < _A_CROWD:
        return weights
    allowed = _MOST_SAY * (totals.sum() - totals)
    return np.asarray(weights * np.divide(allowed, totals, out=np.ones_like(totals), where=totals > allowed)[users])


def recent_likes(snapshot: Snapshot) -> Matrix | None:
    """What each user has been reading lately, if the log has times."""
    return None if lacks_times(snapshot) else faded_likes(snapshot, 14, by="last")


def lacks_times(snapshot: Snapshot) -> str | None:
    return None if snapshot.liked["first"].count() else "events with times"
