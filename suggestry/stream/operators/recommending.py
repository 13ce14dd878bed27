"""The operators that turn a request into a list. A batch of requests has one row."""

import numpy as np
import polars as pl
from pydantic import Field

from suggestry.stream.operators.base import REQUESTS, Operator, StepContext
from suggestry.stream.rows import NUMBER_IN, with_series


class UsesModel(Operator):
    model: str


class RecommendationCandidates(UsesModel):
    """The items that the model knows, less those that it knows the user to have rated."""

    needs = ("user_id",)
    only_for = REQUESTS

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        memory = context.state.models[self.model].memory
        unrated = [np.zeros(0, np.int32), *map(memory.unrated_by, rows["user_id"])]
        items, whose = np.concatenate(unrated), np.arange(rows.height).repeat([len(each) for each in unrated[1:]])
        return with_series(
            rows[whose], memory.items.texts(items).alias("item_id"), pl.Series(NUMBER_IN + self.model, items)
        )


class PredictRating(UsesModel):
    """Predicts the rating of each row. For tests, `TrainModel` runs in its place."""

    needs = ("user_id", "item_id")

    rank_every: int = Field(0, ge=0, le=1_000_000_000)
    """Gives every nth event a `rank` among the user's candidates, at the cost of predicting them all."""

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        model, numbered = context.state.models[self.model], rows.get_column(NUMBER_IN + self.model, default=None)
        items = model.memory.items.number(rows["item_id"]) if numbered is None else np.array(numbered.to_numpy())
        predictions = model.predict(model.memory.users.number(rows["user_id"]), items, context.state.moment)
        return with_series(rows, pl.Series("prediction", predictions))


class Recommend(Operator):
    """The best predictions, with ties in order of id."""

    needs = ("item_id", "prediction")
    only_for = REQUESTS

    k: int = Field(10, ge=1, le=10_000)
    min_score: float | None = None

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        good = rows if self.min_score is None else rows.filter(pl.col("prediction") >= self.min_score)
        if not any(name.startswith(NUMBER_IN) for name in rows.columns):
            good = good.sort("prediction", maintain_order=True).unique("item_id", keep="last")  # A join may repeat one.
        if (scores := good["prediction"].to_numpy()).size > self.k:  # Far quicker than sorting them all.
            good = good[np.flatnonzero(scores >= np.partition(scores, -self.k)[-self.k])]
        best = good.sort("prediction", "item_id", descending=[True, False]).head(self.k)
        return with_series(best, pl.Series("rank", np.arange(1, best.height + 1)))
