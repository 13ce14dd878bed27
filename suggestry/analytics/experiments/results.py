"""An experiment's result: each variant's counts, rates and lifts, and the winner if there is one."""

from datetime import datetime
from math import isfinite

import msgspec
import numpy as np
import polars as pl

from suggestry.analytics.experiments.definition import GOALS, Experiment
from suggestry.analytics.experiments.statistics import Comparison, Lift, is_split_broken

COUNTS = ("served", "clicks", "saves", "finishes")
"""A reader's numbers of items. Their rates are per item served."""
FLAGS = ("conversions", "returns")
"""Whether a reader did it at all. Their rates are per reader."""
_RATES = dict([*GOALS.values(), ("saves", "save_rate")])


class LiftInterval(msgspec.Struct, frozen=True):
    """0.1 is 10% above the control's rate. Null means no upper limit, because the control's rate may be 0."""

    estimate: float | None
    low: float
    high: float | None

    @classmethod
    def of(cls, lift: Lift | None) -> "LiftInterval | None":
        return lift and cls(_finite(lift.estimate), lift.low, _finite(lift.high))


class VariantResult(msgspec.Struct, frozen=True, kw_only=True):
    readers: int
    lists: int
    served: int
    clicks: int
    saves: int
    finishes: int = 0
    conversions: int = 0
    """The number of readers who converted after their first list."""
    returns: int | None = None
    """The number of readers who came back. Null unless that is the goal."""
    click_rate: float | None
    save_rate: float | None
    finish_rate: float | None = None
    conversion_rate: float | None = None
    return_rate: float | None = None
    lift: LiftInterval | None
    """The lift in the goal's rate. Null for the control, and while there is too little to compare."""
    save_lift: LiftInterval | None


class Result(msgspec.Struct, frozen=True):
    """It names no reader, so it can be kept for good."""

    variants: dict[str, VariantResult]
    winner: str | None
    broken_split: bool
    counted_at: datetime


def result_of(experiment: Experiment, totals: pl.DataFrame, counted_at: datetime) -> Result:
    """`totals` has a row for each reader, with their `variant`, `lists`, `COUNTS` and `FLAGS`."""
    names = list(experiment.variants)
    variant = totals["variant"].cast(pl.Enum(names)).to_physical().to_numpy()

    def compare(count: str) -> Comparison:
        chances = np.ones(totals.height) if count in FLAGS else totals["served"].cast(pl.Float64).to_numpy()
        return Comparison(len(names), variant, chances, totals[count].cast(pl.Float64).to_numpy())

    totals = totals if experiment.goal == "return" else totals.drop("returns")
    comparisons = {count: compare(count) for count in _RATES if count in totals.columns}
    goal, control, variants = comparisons[GOALS[experiment.goal][0]], names.index(experiment.control), {}
    for number, name in enumerate(names):
        figures = totals.filter(variant=name).select("lists", "served", *comparisons).sum().row(0, named=True)
        for count, each in comparisons.items():
            figures[_RATES[count]] = each.rates.item(number) if figures["served"] else None
        variants[name] = VariantResult(
            readers=goal.readers.item(number),
            **figures,
            lift=LiftInterval.of(goal.lift(number, control)) if number != control else None,
            save_lift=LiftInterval.of(comparisons["saves"].lift(number, control)) if number != control else None,
        )
    is_broken, winner = is_split_broken(goal.readers, experiment.shares), goal.winner()
    return Result(variants, None if is_broken or winner is None else names[winner], is_broken, counted_at)


def _finite(number: float) -> float | None:
    return number if isfinite(number) else None
