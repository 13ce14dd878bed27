"""RealGraph: the strength of a tie is the chance that one user acts on the other's items in the next period."""

from datetime import datetime, timedelta
from functools import lru_cache

import numpy as np
import polars as pl
from scipy.special import expit

from suggestry.data.kinds import INTEREST
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME
from suggestry.matrices.blas import one_blas_thread
from suggestry.matrices.rows import Matrix, from_cells

_TIE = ["user", "other"]
_LONGEST_PERIOD = timedelta(days=28)
_HALF_LIFE_DAYS = 14
_FEWEST_OF_EACH_OUTCOME = 20
_FAINTEST = 1e-3


@lru_cache(maxsize=1)  # Two models ask for the same snapshot's.
def tie_strengths(snapshot: Snapshot) -> Matrix:
    """Users by users, for everyone whom a user follows or whose items they have acted on.

    A logistic regression learns, from the snapshot's last period, what came before an act. Where that is too little to
    go on, a follow, a follow back and each doubling of the acts count for a fixed amount.
    """
    acts = snapshot.acts.join(snapshot.authorship.rename({"user": "other"}), on="item").filter(
        pl.col("user") != pl.col("other")
    )
    follows = snapshot.follows.rename({"followed": "other"})
    now = _features(acts, follows, snapshot.now)
    chances = _learn(acts, follows, now, snapshot.now)
    if chances is None:
        counts = now.select(pl.sum_horizontal(pl.col("^.*_count$"))).to_series()
        chances = expit((now["follows"] + now["followed_back"] / 2 + counts / 2 - 3).to_numpy())
    return from_cells(now["user"], now["other"], (snapshot.shape[0],) * 2, np.maximum(chances, _FAINTEST))


def _learn(acts: pl.DataFrame, follows: pl.DataFrame, current: pl.DataFrame, now: datetime | None) -> np.ndarray | None:
    if now is None or not acts["timestamp"].count():
        return None
    start = now - min(_LONGEST_PERIOD, (now - acts.select(pl.min("timestamp")).item()) / 4)
    later = (pl.col("timestamp") >= start).fill_null(False)
    then = _features(acts.filter(~later), follows.filter(~later), start)
    acted = acts.filter(later).select(*_TIE, acted=True).unique()
    outcome = then.join(acted, _TIE, "left", maintain_order="left")["acted"].fill_null(False)
    if min(outcome.sum(), (~outcome).sum()) < _FEWEST_OF_EACH_OUTCOME:
        return None
    from sklearn.linear_model import LogisticRegression  # Slow to import, and a plan has no need of it.

    with one_blas_thread():
        model = LogisticRegression(solver="newton-cholesky").fit(then.drop(_TIE).to_numpy(), outcome.to_numpy())
        return np.asarray(model.predict_proba(current.drop(_TIE).to_numpy())[:, 1])


def _features(acts: pl.DataFrame, follows: pl.DataFrame, now: datetime | None) -> pl.DataFrame:
    """Each tie, in order: whether either follows the other and, by kind, a decayed count, active days and recency."""
    days = ((pl.lit(now, TIME) - pl.col("timestamp")).dt.total_seconds() / 86_400).clip(0).fill_null(_HALF_LIFE_DAYS)
    # Whole thousandths, whose sum does not depend on the order of adding.
    acts = acts.with_columns(days=days, weight=(1000 * 0.5 ** (days / _HALF_LIFE_DAYS)).cast(pl.Int64))
    by_kind = []
    for code, kind in enumerate(INTEREST):
        of_kind = pl.col("kind") == code
        by_kind += [
            (pl.col("weight").filter(of_kind).sum() / 1000).log1p().alias(f"{kind}_count"),
            pl.col("days").filter(of_kind).floor().n_unique().log1p().alias(f"{kind}_days"),
            (1 / (1 + pl.col("days").filter(of_kind).min())).alias(f"{kind}_recency"),
        ]
    back = follows.select(user="other", other="user", followed_back=1.0)
    ties = acts.group_by(_TIE).agg(by_kind).join(follows.select(*_TIE, follows=1.0), _TIE, "full", coalesce=True)
    return ties.join(back, _TIE, "left").fill_null(0).sort(_TIE)
