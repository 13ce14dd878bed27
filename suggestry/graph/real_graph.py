"""RealGraph: the strength of a tie is the chance that one user acts on the other's items in the next period."""

from collections.abc import Callable
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit

from suggestry.core.arrays import Floats
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.core.matrices.memos import once_each
from suggestry.core.matrices.rows import Matrix, from_cells
from suggestry.data.history import since
from suggestry.data.kinds import INTEREST
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME

_TIE = ["user", "other"]
_LONGEST_PERIOD = timedelta(days=28)
_HALF_LIFE_DAYS = 14
_FEWEST_OF_EACH_OUTCOME = 20
_MIN_STRENGTH = 1e-3
_MAX_TRAINING_ROWS = 1_000_000
"""The limit on interactions plus follows to train on. A larger site trains on a sample of its users."""
_USERS_AT_A_TIME = 32_768
_PER_KIND = 3
_FOLLOWS, _FOLLOWED_BACK = _PER_KIND * len(INTEREST), _PER_KIND * len(INTEREST) + 1
"""The feature matrix has `_PER_KIND` columns for each kind of interaction, and then these two."""


@once_each
def tie_strengths(snapshot: Snapshot) -> Matrix:
    """Tie strengths, users by users. A user has a tie to everyone whom they follow or whose items they acted on.

    A logistic regression is trained to predict the interactions of the snapshot's last period from earlier ones. With
    too little data for that, fixed weights are used for a follow, a follow back and the log of the count.
    """
    size, predict = snapshot.shape[0], _learn(snapshot) or _fixed_weights
    slices = []
    for first in range(0, size, _USERS_AT_A_TIME):
        last = min(first + _USERS_AT_A_TIME, size) - 1
        ties, features = _features(*_activity(snapshot, pl.col("user").is_between(first, last)), snapshot.now)
        chances = np.maximum(predict(features), _MIN_STRENGTH)
        slices.append(from_cells(ties["user"] - first, ties["other"], (last + 1 - first, size), chances))
    return sparse.vstack(slices, "csr")


def _activity(snapshot: Snapshot, whose: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """For the users that `whose` selects: their interactions with others' items, their follows, and their followers."""
    acts = snapshot.interactions.filter(whose).join(snapshot.authorship.rename({"user": "other"}), on="item")
    follows = snapshot.follows.rename({"followed": "other"})
    followers = follows.select("timestamp", user="other", other="user")
    return acts.filter(pl.col("user") != pl.col("other")), follows.filter(whose), followers.filter(whose)


def _fixed_weights(features: Floats) -> Floats:
    counts = features[:, :_FOLLOWS:_PER_KIND].sum(axis=1)
    return np.asarray(expit(features[:, _FOLLOWS] + features[:, _FOLLOWED_BACK] / 2 + counts / 2 - 3))


def _learn(snapshot: Snapshot) -> Callable[[Floats], Floats] | None:
    every = 1 + (snapshot.interactions.height + snapshot.follows.height) // _MAX_TRAINING_ROWS
    activity, now = _activity(snapshot, pl.col("user") % every == 0), snapshot.now
    acts = activity[0]
    if now is None or not acts["timestamp"].count():
        return None
    start = now - min(_LONGEST_PERIOD, (now - acts.select(pl.min("timestamp")).item()) / 4)
    later = since(start)
    earlier, follows, followers = (rows.filter(~later) for rows in activity)
    ties, then = _features(earlier, follows, followers, start)
    acted = acts.filter(later).select(*_TIE, acted=True).unique()
    outcome = ties.join(acted, _TIE, "left", maintain_order="left")["acted"].fill_null(False)
    if min(outcome.sum(), (~outcome).sum()) < _FEWEST_OF_EACH_OUTCOME:
        return None
    # Imported here because it is slow, and planning a build does not need it.
    from sklearn.linear_model import LogisticRegression

    with one_blas_thread():
        model = LogisticRegression(solver="newton-cholesky").fit(then, outcome.to_numpy())
    return lambda features: expit(np.einsum("tf,f->t", features, model.coef_[0]) + model.intercept_[0])


def _features(
    interactions: pl.DataFrame, follows: pl.DataFrame, followers: pl.DataFrame, now: datetime | None
) -> tuple[pl.DataFrame, Floats]:
    """The sorted ties, and their features.

    For each kind these are a decayed count, active days and recency, and then come the two follow flags.
    """
    days = ((pl.lit(now, TIME) - pl.col("timestamp")).dt.total_seconds() / 86_400).clip(0).fill_null(_HALF_LIFE_DAYS)
    # Weights are integer thousandths, so that their sum does not depend on the order of addition.
    interactions = interactions.with_columns(days=days, weight=(1000 * 0.5 ** (days / _HALF_LIFE_DAYS)).cast(pl.Int64))
    daily = interactions.group_by(*_TIE, "kind", day=pl.col("days").floor()).agg(pl.sum("weight"), pl.min("days"))
    by_kind = daily.group_by(*_TIE, "kind").agg(pl.sum("weight"), pl.len(), pl.min("days"))
    ties = pl.concat([by_kind.select(_TIE), follows.select(_TIE)]).unique().sort(_TIE)
    numbered, features = ties.with_row_index("tie"), np.zeros((ties.height, _FOLLOWED_BACK + 1))
    found = by_kind.join(numbered, _TIE)
    values = found.select((pl.col("weight") / 1000).log1p(), pl.col("len").log1p(), recency=1 / (1 + pl.col("days")))
    for place, column in enumerate(values):
        features[found["tie"], found["kind"] * _PER_KIND + place] = column
    for place, rows in ((_FOLLOWS, follows), (_FOLLOWED_BACK, followers)):
        features[rows.join(numbered, _TIE)["tie"], place] = 1
    return ties, features
