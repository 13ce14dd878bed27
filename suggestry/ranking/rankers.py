"""What a fitted ranker is. It gives each pair a *relevance* above zero, so that a discount can multiply it."""

from collections.abc import Iterator, Mapping
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, TypeAdapter

from suggestry.core.arrays import Scores

_ROWS_AT_A_TIME = 512
"""So that the hidden layer stays in the processor's cache."""
_EXAMPLES_AT_A_TIME = 8192


class _Ranker(BaseModel):
    idle_models: list[str] = []
    """The models whose candidates it can do without, for a user who has read something. It still uses their scores."""


class Blend(_Ranker):
    """A weighted sum of features that are zero or more."""

    kind: Literal["blend"] = "blend"
    weights: dict[str, float]

    def relevance(self, columns: Mapping[str, Scores], size: int) -> Scores:
        terms = (weight * columns[name] for name, weight in self.weights.items() if name in columns)
        return sum(terms, np.full(size, 1e-9, np.float32))


class Scaling(BaseModel):
    """Standardises features, within the range that training saw. One that is absent counts as average."""

    names: list[str]
    low: list[float]
    high: list[float]
    mean: list[float]
    spread: list[float]

    @classmethod
    def of(cls, features: pl.DataFrame) -> Self:
        scaling = cls(names=[], low=[], high=[], mean=[], spread=[])
        for column in features:
            # numpy, because a threaded sum could round differently from run to run.
            values = column.drop_nulls().cast(pl.Float32).to_numpy()
            if len(values) and (low := values.min()) < (high := values.max()):
                scaling.names.append(column.name)
                scaling.low.append(float(low))
                scaling.high.append(float(high))
                scaling.mean.append(float(values.mean(dtype=np.float64)))
                scaling.spread.append(float(values.std(dtype=np.float64)) + 1e-3)
        return scaling

    def apply(self, columns: Mapping[str, Scores], size: int) -> Scores:
        """Features by pairs."""
        scaled = np.zeros((len(self.names), size), np.float32)
        for row, name, low, high, mean, spread in zip(
            scaled, self.names, self.low, self.high, self.mean, self.spread, strict=True
        ):
            if name in columns:
                np.minimum(np.maximum(columns[name], low, out=row), high, out=row)  # It is quicker than `clip`.
                row -= mean
                row /= spread
        return scaled

    def apply_to_frame(self, features: pl.DataFrame) -> Iterator[Scores]:
        """Pairs by features, for one run of rows after another."""
        for rows in features.iter_slices(_EXAMPLES_AT_A_TIME):
            filled = {
                name: rows[name].cast(pl.Float32).fill_null(mean).to_numpy()
                for name, mean in zip(self.names, self.mean, strict=True)
            }
            yield self.apply(filled, rows.height).T


class Network(_Ranker):
    """relevance = exp(relu(x · hidden + bias) · output + x · linear). With no hidden layer: logistic regression."""

    kind: Literal["network"] = "network"
    scaling: Scaling
    linear: list[float]
    hidden: list[list[float]] = []
    bias: list[float] = []
    output: list[float] = []
    requires: str | None = None
    """Pairs for which this feature is zero go below all others."""

    def has_seen_zero(self, feature: str) -> bool:
        return dict(zip(self.scaling.names, self.scaling.low, strict=True)).get(feature, 0) == 0

    def relevance(self, columns: Mapping[str, Scores], size: int) -> Scores:
        x = self.scaling.apply(columns, size)
        linear, hidden, bias, output = (
            np.array(each, np.float32) for each in (self.linear, self.hidden, self.bias, self.output)
        )
        score = linear @ x
        for start in range(0, size if self.hidden else 0, _ROWS_AT_A_TIME):
            units = x[:, start : start + _ROWS_AT_A_TIME].T @ hidden
            units += bias
            score[start : start + _ROWS_AT_A_TIME] += np.maximum(units, 0, out=units) @ output
        if self.requires and self.requires in columns:
            score -= 30 * (columns[self.requires] == 0)
        relevance: Scores = np.exp(score.clip(-40, 40))
        return relevance


Ranker = Blend | Network


def rankers_frame(rankers: Mapping[str, Ranker], key: str) -> pl.DataFrame:
    """Each key, in a column of the name `key`, and its `ranker` as JSON."""
    rows = [(name, ranker.model_dump_json()) for name, ranker in rankers.items()]
    return pl.DataFrame(rows, {key: pl.String, "ranker": pl.String}, orient="row")


def parse_rankers(frame: pl.DataFrame) -> dict[str, Ranker]:
    """The rankers of a `rankers_frame`, by the keys that they had."""
    parse = TypeAdapter[Ranker](Ranker).validate_json
    return {key: parse(ranker) for key, ranker in frame.select(pl.first(), "ranker").iter_rows()}
