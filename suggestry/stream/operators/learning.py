"""The operators that window and split ratings, train a model and measure its error."""

from typing import ClassVar, Literal

import polars as pl
from pydantic import Field

from suggestry.core.times import DAY
from suggestry.stream.model import ModelSettings, match
from suggestry.stream.operators.base import EVENTS, Flow, Operator, StepContext
from suggestry.stream.rows import EXPIRES, MOMENT, POSITION, seeded_uniform


class Window(Operator):
    """A sliding window.

    A rating expires at the first boundary when it is `days` old, and the model is then refitted.
    """

    needs = ("timestamp",)
    only_for = EVENTS

    days: float = Field(ge=0.001, le=100_000)
    refit_days: float | None = Field(None, ge=0.0001, le=100_000)
    """Boundaries are this far apart, counting from 1970. By default, a quarter of `days`."""

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        period, seconds = (self.refit_days or self.days / 4) * DAY, pl.col("timestamp").dt.epoch("us") / 1e6
        boundary = ((seconds.fill_null(pl.col(MOMENT)) + self.days * DAY) / period).ceil() * period
        current = rows.with_columns(pl.min_horizontal(EXPIRES, boundary)).filter(pl.col(EXPIRES) > pl.col(MOMENT))
        context.state.counts.expired += rows.height - current.height
        return current


class ExtractTestData(Operator):
    only_for = EVENTS
    outputs = (".learning", ".test")

    method: Literal["interleaved", "hold_out"] = "interleaved"
    share: float = Field(0.1, gt=0, lt=1)
    """With `hold_out`, the share of ratings that is drawn at random for testing."""
    seed: int = Field(0, ge=0, le=1_000_000)

    def step(self, context: StepContext, flow: Flow) -> Flow:
        learning = test = flow[self.input]
        if self.method == "hold_out":
            is_test = seeded_uniform(test[POSITION].to_numpy(), self.seed) < self.share
            learning, test = learning.filter(~is_test), test.filter(is_test)
        return {f"{context.name}.learning": learning, f"{context.name}.test": test}


class TrainModel(Operator, ModelSettings):
    """Trains a model. The `predict_rating` operators that test it run inside the same loop."""

    needs = ("user_id", "item_id", "rating")
    only_for = EVENTS
    outputs = ()

    def step(self, context: StepContext, flow: Flow) -> Flow:
        tests = {name: (flow[stream], rank_every) for name, (stream, rank_every) in context.tests.items()}
        return match(context.state.models[context.name], flow[self.input], tests)


class TestPrediction(Operator):
    __test__: ClassVar[bool] = False
    needs = ("rating", "prediction")
    only_for = EVENTS

    k: int = Field(10, ge=1, le=1_000_000)
    """A `rank` up to this is a hit."""
    moving: int = Field(1_000, ge=1)
    """The moving averages decay exponentially, with a mean age of this many tests."""
    every: int = Field(100, ge=1, le=1_000_000_000)
    """The number of tests between one row of output and the next."""

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        return context.state.accuracies[context.name].add(rows, self.k, self.moving, self.every)
