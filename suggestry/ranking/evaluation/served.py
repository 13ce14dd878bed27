"""How good the served lists are, from a replay's trials: hit rate and mean reciprocal rank, beside the baseline's."""

from typing import Any

import numpy as np
import polars as pl

from suggestry.core.arrays import Floats
from suggestry.ranking.evaluation.metrics import resamples

TOP = 10
TRIALS = pl.Schema({"group": pl.String, "reader": pl.Int32, "place": pl.Int32, "baseline_place": pl.Int32})
"""A row for each read, by one of the `members` or `visitors`. A place is 0 if the item was not among the first ten."""


def served_quality(trials: pl.DataFrame) -> dict[str, dict[str, Any]]:
    """The metrics of each group that has trials: a mean over reads, and its 95% interval from resampling readers."""
    return {
        str(group): _quality(rows)
        for (group,), rows in trials.sort("group", maintain_order=True).group_by("group", maintain_order=True)
    }


def _quality(trials: pl.DataFrame) -> dict[str, Any]:
    _, reader, reads = np.unique(trials["reader"].to_numpy(), return_inverse=True, return_counts=True)
    draws = resamples(len(reads))

    def mean(values: Floats) -> list[float]:
        totals = np.bincount(reader, values)
        return [float(values.mean()), *np.quantile(draws @ totals / (draws @ reads), [0.025, 0.975]).tolist()]

    ours, theirs = (
        1 / trials[name].cast(pl.Float64).replace(0, np.inf).to_numpy() for name in ("place", "baseline_place")
    )
    return {
        "readers": len(reads),
        "reads": trials.height,
        "hit": mean(np.sign(ours)),
        "mrr": mean(ours),
        "baseline_hit": mean(np.sign(theirs)),
        "baseline_mrr": mean(theirs),
        "lead": mean(ours - theirs),
    }


def describe_half_life(minutes: int) -> str:
    """
    >>> [describe_half_life(minutes) for minutes in (5, 60, 2_880)]
    ['5 minutes', '1 hour', '2 days']
    """
    size, unit = next(each for each in ((1_440, "day"), (60, "hour"), (1, "minute")) if not minutes % each[0])
    return f"{minutes // size} {unit}{'s' * (minutes != size)}"
