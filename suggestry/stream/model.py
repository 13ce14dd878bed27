"""An online model: its rating scale, its training, and the temporal matching of tests with what it has learnt."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl
from numba import njit
from pydantic import Field, model_validator

from suggestry.core.arrays import Floats, Indices
from suggestry.core.section import Section
from suggestry.stream.learners.base import Steps
from suggestry.stream.learners.brismf import BrismfSettings
from suggestry.stream.learners.ensemble import AnyLearner, start_learners
from suggestry.stream.learners.habits import HabitsSettings
from suggestry.stream.memory import RatingStore
from suggestry.stream.rows import EXPIRES, MOMENT, POSITION, floats, seeded_uniform, with_series

_MAX_DEVIATIONS, _RATINGS_BEFORE_CLIPPING = 10, 100
"""Once there are `_RATINGS_BEFORE_CLIPPING`, a rating is clipped to `_MAX_DEVIATIONS` from the mean."""
_REFIT_AT_A_TIME = 100_000


class RatingScale:
    def __init__(self, stated: tuple[float, float] | None) -> None:
        self._is_stated, (low, high) = bool(stated), stated or (0.0, 0.0)
        self._known = np.array([0, (low + high) / 2, 0, low, high])
        """The count, the mean, the sum of squared deviations, the lowest and the highest."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self._known[3], self._known[4]

    def around(self, ratings: Floats, predict: Callable[[Floats], Floats]) -> Floats:
        """Predict on the standardised scale. Returns three rows: the predictions, and the bounds that clip each rating.

        `predict` is given the standardised ratings. Each prediction is converted back with the mean and spread from
        before its own rating.
        """
        found = _standardise(self._known, self._is_stated, ratings)
        standard, mean, spread, low, high = found[:5]
        found[4] = np.minimum(np.maximum(mean + spread * predict(standard), low), high)
        return found[4:]


@njit(cache=True, nogil=True, error_model="numpy")
def _standardise(known: Floats, is_stated: bool, ratings: Floats) -> Floats:
    """Seven rows: each rating standardised, and the mean, spread, lowest, highest and two clipping bounds before it."""
    count, mean, squares, low, high = known
    spread, found = np.sqrt(squares * (1 / max(count, 1))), np.empty((7, len(ratings)))
    for step, rating in enumerate(ratings):
        found[0, step], found[1, step], found[2, step], found[3, step], found[4, step] = np.nan, mean, spread, low, high
        reach = _MAX_DEVIATIONS * spread if count >= _RATINGS_BEFORE_CLIPPING and spread else np.inf
        least, most = (low, high) if is_stated else (mean - reach, mean + reach)
        found[5, step], found[6, step] = least, most
        if np.isnan(rating):
            continue
        rating = min(max(rating, least), most)
        if not is_stated:
            low, high = (min(low, rating), max(high, rating)) if count else (rating, rating)
        count, change = count + 1, rating - mean
        share = 1 / count
        mean = mean + change * share if count > 1 else rating
        squares += change * (rating - mean)
        spread = np.sqrt(squares * share)
        found[0, step] = (rating - mean) / spread if spread else 0.0
    known[0], known[1], known[2], known[3], known[4] = count, mean, squares, low, high
    return found


class ModelSettings(Section):
    learners: tuple[AnyLearner, ...] = Field((BrismfSettings(), HabitsSettings()), min_length=1, max_length=10)
    scale: tuple[float, float] | None = None
    """The lowest and highest rating. By default, those that have been seen so far."""
    negatives: int = Field(0, ge=0, le=20)
    """After each rating, this many known items are drawn at random, and learnt with the lowest rating of the scale."""

    @model_validator(mode="after")
    def _have_a_usable_scale(self) -> "ModelSettings":
        if (self.scale[0] >= self.scale[1]) if self.scale else self.negatives:
            raise ValueError("give `scale` as the lowest rating and then the highest, such as [0, 1]")
        return self


class OnlineModel:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._forget_everything()

    def refit(self, ratings: pl.DataFrame) -> None:
        """Start again, and train on only these ratings, which are all or part of a `memory.frame()`."""
        self._forget_everything()
        for some in ratings.iter_slices(_REFIT_AT_A_TIME):
            self.test_then_train(some, [])

    def expire(self, moment: float) -> None:
        if moment >= self.memory.first_expiry:
            self.refit(self.memory.frame().filter(pl.col(EXPIRES) > moment))

    def knows(self, user_id: str) -> bool:
        return user_id in self.memory.users.numbers

    def predict(self, users: Indices, items: Indices, moment: float) -> Floats:
        steps = Steps(users, items, np.full(len(items), np.nan), np.full(len(items), moment))
        predictions: Floats = self._run(steps)[0]
        return predictions

    def predict_for(self, user_id: str, items: Indices, moment: float) -> Floats:
        return self.predict(np.full(len(items), self.memory.users.numbers.get(user_id, 0), np.int32), items, moment)

    def rank(self, user_id: str, item_id: str, rating: float, moment: float) -> float:
        """The item's rank among those that the user has not rated, last among ties, or infinity if it is unknown.

        NaN if the rating cannot count as a hit: it is in the lower half of the scale, or the user rated the item
        before.
        """
        unrated, item = self.memory.unrated_by(user_id), self.memory.items.numbers.get(item_id)
        if rating < sum(self._scale.bounds) / 2 or (item and item not in unrated):
            return np.nan
        scores = self.predict_for(user_id, unrated, moment)
        return float((scores >= scores[unrated == item]).sum()) if item else np.inf

    def test_then_train(self, learning: pl.DataFrame, tests: Sequence[pl.DataFrame]) -> list[Floats]:
        """Train on `learning`, and predict each test row from only the rows that come before it.

        Returns, for each frame of tests, the three rows that `RatingScale.around` gives.
        """
        memory, items_before, ratings_before = self.memory, len(self.memory.items), len(self.memory)
        training = Steps(
            memory.users.number(learning["user_id"], admit=True),
            memory.items.number(learning["item_id"], admit=True),
            floats(learning["rating"]),
            floats(learning[MOMENT]),
        )
        memory.add(*training, floats(learning[EXPIRES]))
        each = 1 + self._settings.negatives
        training = self._with_negatives(training, items_before, ratings_before) if each > 1 else training
        if all(_is_interleaved(test, learning) for test in tests):
            return [self._run(training)[:, ::each]] * len(tests)

        parts = [*map(self._test_steps, tests), training]
        positions = [*(test[POSITION].to_numpy() for test in tests), learning[POSITION].to_numpy().repeat(each)]
        order = np.concatenate(positions).argsort(kind="stable")
        predictions = np.empty((3, len(order)))
        predictions[:, order] = self._run(
            Steps(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))
        )
        return np.split(predictions, np.cumsum([test.height for test in tests]), axis=1)[:-1]

    def _forget_everything(self) -> None:
        self.memory, self._scale = RatingStore(), RatingScale(self._settings.scale)
        self._learner = start_learners(self._settings.learners)

    def _run(self, steps: Steps) -> Floats:
        return self._scale.around(steps.ratings, lambda standard: self._learner.run(steps._replace(ratings=standard)))

    def _test_steps(self, test: pl.DataFrame) -> Steps:
        users, items = self.memory.users.number(test["user_id"]), self.memory.items.number(test["item_id"])
        return Steps(users, items, np.full(test.height, np.nan), floats(test[MOMENT]))

    def _with_negatives(self, training: Steps, items_before: int, ratings_before: int) -> Steps:
        each = 1 + self._settings.negatives
        users, items, ratings, moments = Steps._make(column.repeat(each) for column in training)
        steps = np.arange(len(users)) + ratings_before * each
        known = np.maximum(np.maximum.accumulate(items), items_before)
        drawn, is_drawn = (seeded_uniform(steps) * known).astype(np.int32) + 1, steps % each > 0
        ratings[is_drawn] = np.where(drawn == items, np.nan, self._scale.bounds[0])[is_drawn]
        return Steps(users, np.where(is_drawn, drawn, items), ratings, moments)


def _is_interleaved(test: pl.DataFrame, learning: pl.DataFrame) -> bool:
    """Whether each test row is the rating that is learnt next, so that one pass can both test and train."""
    are_same = all(test[name].equals(learning[name]) for name in (POSITION, "user_id", "item_id"))
    return are_same and bool(np.diff(test[POSITION].to_numpy()).all())


def match(
    model: OnlineModel, learning: pl.DataFrame, tests: Mapping[str, tuple[pl.DataFrame, int]]
) -> dict[str, pl.DataFrame]:
    """Train the model, and add a `prediction` to each stream of tests, interleaving the two in order of position.

    Each stream comes with its `rank_every`: if that is not zero, every nth event also gets a `rank`. Outlying ratings
    are clipped in tests as in training, so that one cannot swamp the error.
    """
    streams = [learning, *(rows for rows, _ in tests.values())]
    positions, moments = ([rows[name].to_numpy() for rows in streams] for name in (POSITION, MOMENT))
    ranked = [
        np.flatnonzero(each % every == 0) if every else each[:0]
        for each, (_, every) in zip(positions[1:], tests.values(), strict=True)
    ]
    ranked_at = np.unique(
        np.concatenate([each[rows] for each, rows in zip(positions[1:], ranked, strict=True)] or [[]])
    )
    predictions = [np.empty((3, rows.height)) for rows in streams[1:]]
    ranks = [np.full(rows.height * bool(every), np.nan) for rows, every in tests.values()]
    expiries, starts = learning[EXPIRES].to_numpy(), [0] * len(streams)

    while heads := [(p[at], m[at]) for p, m, at in zip(positions, moments, starts, strict=True) if at < len(p)]:
        position, moment = min(heads)
        model.expire(moment)
        due = expiries[starts[0] :].min(initial=model.memory.first_expiry)
        refits = [p[at] for p, m in zip(positions, moments, strict=True) if (at := m.searchsorted(due)) < len(p)]
        stop = min([*refits, *ranked_at[ranked_at.searchsorted(position, "right") :][:1]], default=None)
        ends = [len(each) if stop is None else int(each.searchsorted(stop)) for each in positions]
        pieces = [rows.slice(start, end - start) for rows, start, end in zip(streams, starts, ends, strict=True)]
        for number, rows in enumerate(ranked):
            for row in rows[(rows >= starts[number + 1]) & (rows < ends[number + 1])].tolist():
                test = streams[number + 1].row(row, named=True)
                ranks[number][row] = model.rank(test["user_id"], test["item_id"], test["rating"], moment)
        for number, found in enumerate(model.test_then_train(pieces[0], pieces[1:])):
            predictions[number][:, starts[number + 1] : ends[number + 1]] = found
        starts = ends

    return {
        name: with_series(
            _with_clipped_ratings(rows, least, most),
            pl.Series("prediction", predicted),
            *[pl.Series("rank", places, nan_to_null=True)] * bool(every),
        )
        for (name, (rows, every)), (predicted, least, most), places in zip(
            tests.items(), predictions, ranks, strict=True
        )
    }


def _with_clipped_ratings(rows: pl.DataFrame, least: Floats, most: Floats) -> pl.DataFrame:
    if "rating" not in rows.columns or not rows["rating"].dtype.is_numeric():
        return rows
    return with_series(rows, pl.Series("rating", floats(rows["rating"]).clip(least, most), nan_to_null=True))
