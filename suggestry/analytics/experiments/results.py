"""An experiment's result: each variant's counts, rates and lifts, and the winner if there is one."""

from datetime import datetime
from math import isfinite

import msgspec
import polars as pl

from suggestry.analytics.experiments.definition import Experiment
from suggestry.analytics.experiments.statistics import Comparison, Lift, is_split_broken

COUNTS = ("served", "clicks", "saves")


class LiftInterval(msgspec.Struct, frozen=True):
    """0.1 is 10% above the control's rate. Null is no upper limit, which comes of a control with too few clicks."""

    estimate: float | None
    low: float
    high: float | None

    @classmethod
    def of(cls, lift: Lift | None) -> "LiftInterval | None":
        return lift and cls(_finite(lift.estimate), lift.low, _finite(lift.high))


class VariantResult(msgspec.Struct, frozen=True):
    readers: int
    lists: int
    served: int
    clicks: int
    saves: int
    click_rate: float | None
    save_rate: float | None
    lift: LiftInterval | None
    """Of the click rate. Null for the control, and while there is too little to compare."""
    save_lift: LiftInterval | None


class Result(msgspec.Struct, frozen=True):
    """It names no reader, so it can be kept for good."""

    variants: dict[str, VariantResult]
    winner: str | None
    broken_split: bool
    counted_at: datetime


def result_of(experiment: Experiment, totals: pl.DataFrame, counted_at: datetime) -> Result:
    """`totals` has a row for each reader, with their `variant`, their `lists` and their `COUNTS`."""
    names = list(experiment.variants)
    variant = totals["variant"].cast(pl.Enum(names)).to_physical().to_numpy()
    served = totals["served"].cast(pl.Float64).to_numpy()
    clicks, saves = (
        Comparison(len(names), variant, served, totals[name].cast(pl.Float64).to_numpy())
        for name in ("clicks", "saves")
    )
    control, variants = names.index(experiment.control), {}
    for number, name in enumerate(names):
        sums = totals.filter(variant=name).select("lists", *COUNTS).sum().row(0, named=True)
        variants[name] = VariantResult(
            readers=clicks.readers.item(number),
            **sums,
            click_rate=clicks.rates.item(number) if sums["served"] else None,
            save_rate=saves.rates.item(number) if sums["served"] else None,
            lift=LiftInterval.of(clicks.lift(number, control)) if number != control else None,
            save_lift=LiftInterval.of(saves.lift(number, control)) if number != control else None,
        )
    is_broken, winner = is_split_broken(clicks.readers, experiment.shares), clicks.winner()
    return Result(variants, None if is_broken or winner is None else names[winner], is_broken, counted_at)


def _finite(number: float) -> float | None:
    return number if isfinite(number) else None
