"""Impression discounting: an item that a user was shown and did not open scores lower for them for a while."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_STRENGTHS = np.linspace(0, 3, 61)
_RECOVERY_DAYS = (1, 2, 4, 7, 14, 30, 60)
_FEWEST_REPEATS, _FEWEST_READ = 1_000, 100


@dataclass(frozen=True)
class Discount:
    """factor = (1 + times shown) ^ -(strength · 0.5 ^ (days since the last time / recovery_days))"""

    strength: float = 0.5
    recovery_days: float = 7
    fitted: bool = False

    def factor(self, times: NDArray[Any], days_since: NDArray[Any]) -> NDArray[np.float64]:
        """The multiplier of a score, above 0 and at most 1.

        >>> Discount().factor(np.array([0, 3, 3]), np.array([0, 0, 700])).round(2).tolist()
        [1.0, 0.5, 1.0]
        """
        factors: NDArray[np.float64] = (1.0 + times) ** (-self.strength * 0.5 ** (days_since / self.recovery_days))
        return factors


def fit_discount(impressions: pl.DataFrame, pairs: pl.DataFrame) -> Discount:
    """Fit how the chance of a read falls with each impression. With too few impressions, return the default.

    The frames are a snapshot's. An impression counts as read if it is the pair's last, and a like follows within a day.
    """
    pair = ("user", "item")
    opened = pairs.select(*pair, "liked", "first").join(impressions, pair, "semi")
    outcomes = (
        impressions.remove("over_quota")
        .join(opened, on=pair, how="left", maintain_order="left")
        .select(
            times=pl.int_range(pl.len()).over(pair),
            days_since=(pl.col("timestamp").diff().over(pair).dt.total_hours() / 24).round().fill_null(0),
            read=(pl.col("timestamp") == pl.max("timestamp").over(pair))
            & (pl.col("liked") & (pl.col("first") - pl.col("timestamp") < pl.duration(days=1))).fill_null(False),
        )
    )
    if (outcomes["times"] > 0).sum() < _FEWEST_REPEATS or outcomes["read"].sum() < _FEWEST_READ:
        return Discount()
    groups = outcomes.group_by("times", "days_since").agg(pl.len(), pl.sum("read")).sort("times", "days_since")
    times, days_since, shown, read = (column.to_numpy() for column in groups)

    def likelihood(discount: Discount) -> float:
        """The Poisson log-likelihood, up to a constant, at the base rate that fits this discount best."""
        expected = shown * discount.factor(times, days_since)
        return float(read @ np.log(expected / expected.sum()))

    return max(
        (Discount(float(each), days, fitted=True) for each in _STRENGTHS for days in _RECOVERY_DAYS), key=likelihood
    )
