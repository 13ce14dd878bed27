"""Where rows come from. The engine hands a source its rows under the empty name."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import field_validator

from suggestry.core.arrays import Floats
from suggestry.data.kinds import ABOUT_AN_ITEM, INTEREST
from suggestry.section import unknown
from suggestry.stream.operators.base import Nearby, Operator, Place
from suggestry.stream.rows import EXPIRES, MOMENT, POSITION, distinct, with_series

LARGEST_RATING = 1e12


class Source(Operator):
    input: Literal[""] = ""
    file: Nearby | None = None


class Events(Source):
    """The events that have a rating, in order of arrival. `event` becomes our name for the kind."""

    implied: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    """For a kind of event, the rating that it stands for when it has none."""

    @field_validator("implied")
    @classmethod
    def _name_known_kinds(cls, implied: dict[str, float]) -> dict[str, float]:
        for kind in implied.keys() - ABOUT_AN_ITEM:
            raise ValueError(unknown("kind of event", kind, list(ABOUT_AN_ITEM)))
        return implied

    def apply(self, rows: pl.DataFrame, place: Place) -> pl.DataFrame:
        state, counts = place.state, place.state.counts
        kinds, ratings = self._kinds_and_ratings(rows, place)
        positions = pl.Series(POSITION, np.arange(counts.events, counts.events + rows.height))
        rated = with_series(rows, kinds, pl.Series("rating", ratings), positions)
        if not (usable := (np.abs(ratings) <= LARGEST_RATING) & rows["item_id"].is_not_null().to_numpy()).all():
            rated = rated.filter(usable)

        seconds = rated["timestamp"].to_physical().to_numpy() / 1e6
        moments = np.fmax(np.fmax.accumulate(seconds), state.moment)
        state.moment = float(moments.max(initial=state.moment))
        counts.events += rows.height
        counts.unrated += rows.height - rated.height
        counts.late += int((seconds < moments).sum())
        return with_series(rated, pl.Series(MOMENT, moments), pl.Series(EXPIRES, np.full(rated.height, np.inf)))

    def _kinds_and_ratings(self, rows: pl.DataFrame, place: Place) -> tuple[pl.Series, Floats]:
        (names, codes), ratings = distinct(rows["event"]), rows["rating"].to_numpy()
        kinds = [place.kinds.get((name or "").lower()) for name in names]
        if scale := place.rating_scale:
            ratings = np.where((ratings < scale[0]) | (ratings > scale[1]), np.nan, ratings)
        if not set(kinds).issubset(INTEREST):
            ratings = np.where(np.array([kind in INTEREST for kind in kinds])[codes], ratings, np.nan)
        if self.implied:
            implied = np.array([self.implied.get(kind or "", np.nan) for kind in kinds])[codes]
            ratings = np.where(np.isnan(ratings), implied, ratings)
        return rows["event"] if kinds == names else pl.Series("event", kinds, pl.String).gather(codes), ratings


class Requests(Source):
    """One row at a time: someone who wants a list."""
