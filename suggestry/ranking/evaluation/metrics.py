"""Ranking metrics. Every held-out user counts, so one who has no list scores zero."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

ACCURACY = ("recall", "precision", "ndcg", "map")
HEADLINE, HEADLINE_K = "ndcg", 20
"""The metric and cutoff by which rankers are chosen and candidates are checked."""

_RESAMPLES = 500


def per_user(lists: pl.DataFrame, heldout: pl.DataFrame, k: int) -> pl.DataFrame:
    """Each held-out `user`, in order, with the four `ACCURACY` metrics at k.

    `lists` has `user`, `item` and `rank` from 1. `heldout` has `user`, `item` and optionally a `gain`, and an item
    counts once however often it is there. Average precision divides by min(k, items held out), as Kaggle's does.

    >>> lists = pl.DataFrame({"user": 1, "item": ["a", "b"], "rank": [1, 2]})
    >>> per_user(lists, pl.DataFrame({"user": 1, "item": ["b", "c"]}), k=2).select("recall", "map").rows()
    [(0.5, 0.25)]
    """
    gain = pl.max("gain") if "gain" in heldout.columns else pl.lit(1.0)
    wanted = heldout.group_by("user", "item").agg(gain=gain)
    top = (
        lists.filter(pl.col("rank") <= k)
        .join(wanted, on=["user", "item"], how="semi")
        .group_by("user", "item")
        .agg(pl.min("rank"))
    )
    found = wanted.join(top, on=["user", "item"], how="left").sort("user", "rank", "gain", nulls_last=True)
    found = found.with_columns(
        hits_so_far=pl.int_range(1, pl.len() + 1).over("user"),
        ideal=pl.col("gain").rank("ordinal", descending=True).over("user"),
    )
    users, owner, held = np.unique(found["user"].to_numpy(), return_inverse=True, return_counts=True)

    def total(values: pl.Expr) -> NDArray[np.float64]:
        """Sum by user in NumPy, which adds in row order. Polars' threaded sum could round differently on each run."""
        return np.bincount(owner, found.select(values.fill_null(0)).to_series().to_numpy(), len(users)).astype(
            np.float64
        )

    hits = total(pl.col("rank").is_not_null().cast(pl.Float64))
    ideal = total(pl.when(pl.col("ideal") <= k).then(pl.col("gain") / (pl.col("ideal") + 1).log(2)))
    return pl.DataFrame(
        {
            "user": pl.Series(users, dtype=heldout["user"].dtype),
            "recall": hits / held,
            "precision": hits / k,
            "ndcg": total(pl.col("gain") / (pl.col("rank") + 1).log(2)) / ideal,
            "map": total(pl.col("hits_so_far") / pl.col("rank")) / np.minimum(held, k),
        }
    )


def resamples(users: int) -> NDArray[np.float64]:
    """Bootstrap weights: how often each user is drawn in each sample. The draws are seeded."""
    draws = np.random.default_rng(0).integers(users, size=(_RESAMPLES, users))
    return np.stack([np.bincount(each, minlength=users) for each in draws]).astype(np.float64)


def with_interval(values: NDArray[np.float64], draws: NDArray[np.float64]) -> tuple[float, float, float]:
    """The mean over users, and its 95% bootstrap interval."""
    low, high = np.quantile(draws @ values / len(values), [0.025, 0.975])
    return float(values.mean()), float(low), float(high)
