"""Where rows end up."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from suggestry.data.tables import TIME
from suggestry.errors import SuggestryError
from suggestry.stream.operators.base import REQUESTS, Flow, Nearby, Operator, Place, Step
from suggestry.stream.rows import visible


class Sink(Operator):
    outputs = ()

    def start(self, place: Place) -> Step:
        return lambda _: {}


class Api(Sink):
    """The list that the service gives to the clients that name this query."""

    needs = ("item_id", "prediction")
    only_for = REQUESTS


class Dashboard(Sink):
    """Plots a `test_prediction` on the service's page."""


class File(Sink):
    """Written when the run ends, so a run that fails leaves an earlier file as it was."""

    path: Nearby

    def start(self, place: Place) -> Step:
        if not self.path.parent.is_dir():
            raise SuggestryError(f"there is no folder {self.path.parent}.")
        batches: list[pl.DataFrame] = []

        def keep(flow: Flow) -> Flow:
            rows = flow[self.input]
            if not batches:  # This is the trial on no rows, so a format that will not do is refused before any work.
                with TemporaryDirectory() as folder:
                    _write(rows, Path(folder, self.path.name))
            if rows.height or not batches:
                batches.append(rows)
            return {}

        place.closing.push(lambda failure, *_: None if failure else _write(pl.concat(batches), self.path))
        return keep


def _write(rows: pl.DataFrame, path: Path) -> None:
    from suggestry.core.formats import write_file  # Imports models, which API workers have no use for.

    times_as_text = pl.col(TIME).dt.to_string("iso:strict") if ".parquet" not in path.suffixes else pl.col(TIME)
    try:
        write_file(rows.select(visible(rows)).with_columns(times_as_text), path)
    except pl.exceptions.PolarsError as error:
        raise SuggestryError(f"its columns cannot be written as {path.name}: {str(error).splitlines()[0]}") from error
