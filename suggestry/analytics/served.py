"""Each item of each traced list, joined by trace token with the feedback on it."""

from collections.abc import Iterator
from datetime import date

import polars as pl
from sqlalchemy import func, select

from suggestry.analytics.current import current_events
from suggestry.analytics.dimensions import ALL_DAYS, FEEDBACK, Days
from suggestry.analytics.workspace import open_workspace
from suggestry.home import Home
from suggestry.online.traces import first_id_at, id_of, time_of, token_of
from suggestry.ranking.rules import DAY
from suggestry.storage.schema import traces

_TRACES_AT_A_TIME = 20_000
_EPOCH = date(1970, 1, 1)
_TRACE = pl.Schema({column.name: column.type.python_type for column in traces.columns})

_JOIN = f"""
WITH listed AS (
    SELECT *, unnest(entries) AS entry, first_rank - 1 + generate_subscripts(entries, 1) AS position
    FROM (SELECT * EXCLUDE (served), from_json(served, '[["VARCHAR"]]') AS entries FROM traces)
), answered AS (
    SELECT trace_id, item_id, {", ".join(f"bool_or(kind = '{kind}') AS {name}" for name, kind in FEEDBACK.items())}
    FROM feedback WHERE trace_id BETWEEN $first AND $last GROUP BY ALL
)
SELECT trace_token, timestamp, timestamp::DATE AS day, user_id, client, device, route, release, fallback,
    position, entry[1] AS item_id, entry[2] AS source,
    {", ".join(f"coalesce({name}, false)::INTEGER AS {name}" for name in FEEDBACK)}
FROM listed LEFT JOIN answered ON trace_id = id AND answered.item_id = entry[1]
"""


def served_items(home: Home, days: Days = ALL_DAYS) -> Iterator[pl.DataFrame]:
    """One row per served item, with 1 or 0 for each kind of feedback. In batches, of which there is at least one."""
    ids = _trace_ids(home, days)
    with open_workspace(home) as workspace:
        workspace.add_view("feedback", _feedback(home, ids))
        for batch in _traces(home, ids):
            workspace.duck.register("traces", batch.to_arrow())
            yield workspace.duck.sql(_JOIN, params={"first": batch["id"].min(), "last": batch["id"].max()}).pl()


def oldest_traced_day(home: Home) -> date | None:
    with home.state.read() as db:
        oldest = db.scalar(select(func.min(traces.c.id)))
    return None if oldest is None else date.fromordinal(_EPOCH.toordinal() + int(time_of(oldest) // DAY))


def _trace_ids(home: Home, days: Days) -> range:
    """It ends at the newest trace, so that the count ends even while lists are being served."""
    with home.state.read() as db:
        oldest, newest = (db.scalar(select(end(traces.c.id))) for end in (func.min, func.max))
    if oldest is None or newest is None:
        return range(0)
    start, stop = (first_id_at(day * DAY) for day in ((days.first - _EPOCH).days, (days.last - _EPOCH).days + 1))
    return range(max(start, oldest), min(stop, newest + 1)) or range(0)


def _feedback(home: Home, ids: range) -> Iterator[pl.DataFrame]:
    """Events of any day are looked at, because a client's clock may be wrong and a file may have no times."""
    for events in current_events(home):
        traced = events.filter(pl.col("kind").is_in(list(FEEDBACK.values()))).drop_nulls("trace_token")
        known = {token: id_of(token) for token in traced["trace_token"].unique()}
        trace_id = pl.col("trace_token").replace_strict(known, default=None, return_dtype=pl.Int64)
        yield traced.select("item_id", "kind", trace_id=trace_id).filter(
            pl.col("trace_id").is_between(ids.start, ids.stop, closed="left")
        )
        if not ids:  # The columns were all that was needed.
            return


def _traces(home: Home, ids: range) -> Iterator[pl.DataFrame]:
    """Each batch is a read of its own, since a long one would keep SQLite from emptying its write-ahead log."""
    start = ids.start
    while True:
        query = select(traces).where(traces.c.id >= start, traces.c.id < ids.stop).order_by(traces.c.id)
        with home.state.read() as db:
            batch = pl.DataFrame(map(tuple, db.execute(query.limit(_TRACES_AT_A_TIME)).all()), _TRACE, orient="row")
        yield batch.with_columns(
            trace_token=pl.Series(map(token_of, batch["id"]), dtype=pl.String),
            timestamp=pl.from_epoch(pl.Series(map(time_of, batch["id"]), dtype=pl.Int64)).dt.replace_time_zone("UTC"),
        )
        if batch.height < _TRACES_AT_A_TIME:
            return
        start = batch["id"][-1] + 1
