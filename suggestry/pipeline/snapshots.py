"""Load the filtered tables among a step's inputs as a snapshot."""

from collections import Counter
from functools import lru_cache

import polars as pl

from suggestry.data.kinds import INTEREST, describe_counts
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TABLES
from suggestry.errors import SuggestryError
from suggestry.hashing import hash_value
from suggestry.pipeline.inputs import Inputs
from suggestry.pipeline.nodes import filtered
from suggestry.storage.lake import Lake, Stored

RatingScale = tuple[float, float] | None
_Files = tuple[tuple[str, tuple[Stored, ...]], ...]


def load_snapshot(inputs: Inputs, rating_scale: RatingScale) -> Snapshot:
    return _load(inputs.lake, _files(inputs), rating_scale)


def hash_snapshot(inputs: Inputs, rating_scale: RatingScale) -> str:
    return hash_value([{table: [file.hash for file in files] for table, files in _files(inputs)}, rating_scale])


def require_interest(inputs: Inputs, snapshot: Snapshot) -> None:
    """Raise, saying what the log holds instead, unless some event shows interest in an item."""
    if snapshot.likes.nnz:
        return
    found = Counter(dict(snapshot.events["event"].value_counts().iter_rows()))
    for day in inputs.partitions_of(filtered("events")):
        found.update(day.facts["unknown_events"])
    if not found:
        raise SuggestryError("There are no events yet. Start with `suggestry import events FILE`.")
    raise SuggestryError(
        f"No event shows interest in an item. The kinds found are {describe_counts(found)}. "
        f"Under [events.names] in suggestry.toml, map your names onto {', '.join(INTEREST)}."
    )


def _files(inputs: Inputs) -> _Files:
    found = {table: [each.main for each in inputs.partitions_of(filtered(table)) if each.main.rows] for table in TABLES}
    return tuple((table, tuple(files)) for table, files in found.items() if files)


@lru_cache(maxsize=1)  # One step after another asks for the same snapshot.
def _load(lake: Lake, files: _Files, rating_scale: RatingScale) -> Snapshot:
    tables = {table: pl.concat(map(lake.read, stored), rechunk=True) for table, stored in files}
    return Snapshot(**tables, rating_scale=rating_scale)
