"""Served items: each item of each traced list, with the feedback on it.

`served_items` is the one place where feedback is matched to lists. Reports, the overview and experiments all use it.
"""

from collections.abc import Iterator, Sequence

import polars as pl
from sqlalchemy import Connection, func, select

from suggestry.analytics.dimensions import FEEDBACK
from suggestry.core.text import code_of
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.expired_traces import unpack
from suggestry.storage.eventlog.traces import Trace, first_id_at
from suggestry.storage.schema import expired_traces, feedback, traces
from suggestry.storage.state import State
from suggestry.storage.statements import select_rows

_TRACES_AT_A_TIME = 20_000
_TRACE = pl.Schema({column.name: column.type.python_type for column in traces.columns})
_FEEDBACK = pl.Schema({"id": pl.Int64, "item_code": pl.Int64, "kind": pl.String})


def served_lists(batch: Sequence[Trace]) -> pl.DataFrame:
    """One row per trace, with its `timestamp` and `day`."""
    timestamp = pl.from_epoch(pl.col("id") // first_id_at(1)).dt.replace_time_zone("UTC")
    return pl.DataFrame(map(tuple, batch), _TRACE, orient="row").with_columns(
        timestamp=timestamp, day=timestamp.dt.date()
    )


def served_items(db: Connection, batch: Sequence[Trace]) -> pl.DataFrame:
    """One row per item of these traces, with the trace's columns, 1 in `served`, and 1 or 0 in each of `FEEDBACK`."""
    entry = pl.col("served")
    items = (
        served_lists(batch)
        .with_columns(entry.str.json_decode(pl.List(pl.List(pl.String))))
        .filter(entry.list.len() > 0)
        .with_columns(position=pl.int_ranges("first_rank", pl.col("first_rank") + entry.list.len()))
        .explode("served", "position")
        .with_columns(item_id=entry.list.get(0), source=entry.list.get(1), served=pl.lit(1, pl.Int64))
    )
    flags = _feedback_by_position(db, items)
    return items.join(flags, ["id", "position"], "left", maintain_order="left").with_columns(
        pl.col(*FEEDBACK).fill_null(0)
    )


def _feedback_by_position(db: Connection, items: pl.DataFrame) -> pl.DataFrame:
    query = select(feedback.c.trace_id, feedback.c.item_code, feedback.c.kind).distinct()
    conditions = among(feedback.c.trace_id, items["id"].unique())
    rows = [row for condition in conditions for row in select_rows(db, query.where(condition), tuple[int, int, str])]
    given = pl.DataFrame(rows, _FEEDBACK, orient="row")
    items = items.select("id", "position", "item_id").join(given, "id", "semi")
    codes = pl.Series([code_of(item_id) for item_id in items["item_id"]], dtype=pl.Int64)
    # A row of feedback has either the item's code or, negated, its position.
    places = pl.concat([items.with_columns(item_code=codes), items.with_columns(item_code=-pl.col("position"))])
    flags = {name: (pl.col("kind") == kind).any().cast(pl.Int64) for name, kind in FEEDBACK.items()}
    return places.join(given, ["id", "item_code"]).group_by("id", "position").agg(**flags)


def traced_ids(db: Connection) -> range:
    """The range of ids from the oldest trace to the newest, with the expired ones that await the daily totals."""
    ends = (func.min(traces.c.id), func.max(traces.c.id))
    ends_of_expired = (func.min(expired_traces.c.first_id), func.max(expired_traces.c.last_id))
    found = [id_ for end in (*ends, *ends_of_expired) if (id_ := db.scalar(select(end))) is not None]
    return range(min(found), max(found) + 1) if found else range(0)


def read_traces(state: State, ids: range, *, expired_too: bool = False, **columns: object) -> Iterator[list[Trace]]:
    """The traces in order of id, in at least one batch. `columns` are values that unexpired ones must have.

    Each batch is a read of its own, since a long one would keep SQLite from emptying its write-ahead log.
    """
    query = select(traces).filter_by(**columns).order_by(traces.c.id).limit(_TRACES_AT_A_TIME)
    while True:
        with state.read() as db:
            found = select_rows(db, query.where(traces.c.id >= ids.start, traces.c.id < ids.stop), Trace)
            found += _first_expired(db, ids) if expired_too else []
        yield (batch := sorted(found)[:_TRACES_AT_A_TIME])
        if len(batch) < _TRACES_AT_A_TIME:
            return
        ids = range(batch[-1].id + 1, ids.stop)


def _first_expired(db: Connection, ids: range) -> list[Trace]:
    """The first expired traces in the range: a batch or more, if there are so many."""
    first_id, last_id = expired_traces.c.first_id, expired_traces.c.last_id
    query = select(expired_traces).where(last_id >= ids.start, first_id < ids.stop).order_by(first_id)
    found: list[Trace] = []
    reached = 0
    with db.execute(query.execution_options(yield_per=10)) as rows:
        for row in rows:
            if len(found) >= _TRACES_AT_A_TIME and row.first_id > reached:
                break
            found += [Trace(*each) for each in unpack(row.packed) if each[0] in ids]
            reached = max(reached, row.last_id)
    return found
