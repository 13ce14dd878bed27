"""Sources and sinks: the operators at which rows enter and leave a query."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import polars as pl
from pydantic import field_validator

from suggestry.core.arrays import Floats
from suggestry.core.errors import SuggestryError
from suggestry.core.formats import write_file
from suggestry.core.section import unknown
from suggestry.data.kinds import ABOUT_AN_ITEM, INTEREST
from suggestry.data.tables import TIME
from suggestry.stream.operators.base import REQUESTS, Flow, Nearby, Operator, Step, StepContext
from suggestry.stream.rows import EXPIRES, MOMENT, POSITION, distinct, visible, with_series

LARGEST_RATING = 1e12


class SourceOperator(Operator):
    """An operator with no input. The engine hands it its rows under the empty name."""

    input: Literal[""] = ""
    file: Nearby | None = None


class Events(SourceOperator):
    """The events that have a rating, in order of arrival. `event` becomes our name for the kind."""

    implied: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    """For a kind of event, the rating that it stands for when it has none."""

    @field_validator("implied")
    @classmethod
    def _name_known_kinds(cls, implied: dict[str, float]) -> dict[str, float]:
        for kind in implied.keys() - ABOUT_AN_ITEM:
            raise ValueError(unknown("kind of event", kind, list(ABOUT_AN_ITEM)))
        return implied

    def apply(self, rows: pl.DataFrame, context: StepContext) -> pl.DataFrame:
        state, counts = context.state, context.state.counts
        kinds, ratings = self._kinds_and_ratings(rows, context)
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

    def _kinds_and_ratings(self, rows: pl.DataFrame, context: StepContext) -> tuple[pl.Series, Floats]:
        (names, codes), ratings = distinct(rows["event"]), rows["rating"].to_numpy()
        kinds = [context.kinds.get((name or "").lower()) for name in names]
        if scale := context.rating_scale:
            ratings = np.where((ratings < scale[0]) | (ratings > scale[1]), np.nan, ratings)
        if not set(kinds).issubset(INTEREST):
            ratings = np.where(np.array([kind in INTEREST for kind in kinds])[codes], ratings, np.nan)
        if self.implied:
            implied = np.array([self.implied.get(kind or "", np.nan) for kind in kinds])[codes]
            ratings = np.where(np.isnan(ratings), implied, ratings)
        return rows["event"] if kinds == names else pl.Series("event", kinds, pl.String).gather(codes), ratings


class Requests(SourceOperator):
    """Requests for a list, one row at a time."""


class Sink(Operator):
    outputs = ()


class Api(Sink):
    """The list that the service gives to the clients that name this query."""

    needs = ("item_id", "prediction")
    only_for = REQUESTS


class Dashboard(Sink):
    """Plots a `test_prediction` on the service's page."""


class File(Sink):
    """A file that is written when the run ends, so a run that fails leaves an earlier file as it was."""

    path: Nearby

    def start(self, context: StepContext) -> Step:
        if not self.path.parent.is_dir():
            raise SuggestryError(f"there is no folder {self.path.parent}.")
        batches: list[pl.DataFrame] = []

        def keep(flow: Flow) -> Flow:
            rows = flow[self.input]
            # The first call is a dry run with no rows. Writing it finds an unsuitable format before any work is done.
            if not batches:
                with TemporaryDirectory() as folder:
                    _write(rows, Path(folder, self.path.name))
            if rows.height or not batches:
                batches.append(rows)
            return {}

        context.closing.push(lambda failure, *_: None if failure else _write(pl.concat(batches), self.path))
        return keep


def _write(rows: pl.DataFrame, path: Path) -> None:
    times_as_text = pl.col(TIME).dt.to_string("iso:strict") if ".parquet" not in path.suffixes else pl.col(TIME)
    try:
        write_file(rows.select(visible(rows)).with_columns(times_as_text), path)
    except pl.exceptions.PolarsError as error:
        raise SuggestryError(f"its columns cannot be written as {path.name}: {str(error).splitlines()[0]}") from error
