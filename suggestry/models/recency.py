"""Reading, weighted by how long ago it was."""

from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.matrices.memos import once_each
from suggestry.core.matrices.rows import Matrix, with_values
from suggestry.data.snapshot import Snapshot

_MIN_WEIGHT = 1e-6
"""A floor on the weight of old reading, so that old items still have an order."""
_MAX_USER_SHARE, _MIN_USERS = 0.1, 20
_LONG_WEEKEND = timedelta(days=3)


def days_old(snapshot: Snapshot, times: pl.Series) -> NDArray[np.float64]:
    """As `Snapshot.days_ago`, but measured from the last event up to three days after `now`.

    A quiet weekend at the end of the log does not move `now`. Training cuts end at fixed dates and so count such days,
    and ages must mean the same when the ranker serves.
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
    return with_values(snapshot.likes, weights + _MIN_WEIGHT)


def chart_votes(snapshot: Snapshot, half_life_days: float, *, undated: float = 0) -> Matrix:
    """`faded_likes` for a chart that everyone sees, with each user's influence limited by `bounded`."""
    likes = faded_likes(snapshot, half_life_days, undated=undated)
    return with_values(likes, bounded(snapshot.liked["user"].to_numpy(), likes.data))


def bounded(users: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Scale down any user whose total weight is over a tenth of everyone else's. Sites with few users are exempt.

    Otherwise the heaviest reader on a quiet day would decide the chart alone.
    """
    totals = np.bincount(users, weights)
    if np.count_nonzero(np.bincount(users)) < _MIN_USERS:
        return weights
    allowed = _MAX_USER_SHARE * (totals.sum() - totals)
    return np.asarray(weights * np.divide(allowed, totals, out=np.ones_like(totals), where=totals > allowed)[users])


@once_each
def recent_likes(snapshot: Snapshot) -> Matrix | None:
    """What each user has been reading lately, if the log has times."""
    return None if lacks_times(snapshot) else faded_likes(snapshot, 14, by="last")


def lacks_times(snapshot: Snapshot) -> str | None:
    return None if snapshot.liked["first"].count() else "events with times"
