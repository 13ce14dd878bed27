"""Each item of each traced list, joined by trace token with the feedback on it."""

from collections.abc import Iterator
from datetime import date

import polars as pl
from sqlalchemy import select

from suggestry.analytics.dimensions import ALL_DAYS, FEEDBACK, DayRange
from suggestry.analytics.traced import read_traces, traced_ids
from suggestry.analytics.workspace import open_workspace
from suggestry.core.times import DAY
from suggestry.ingest.current import stored_events
from suggestry.site.home import Home
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, Trace, first_id_at, id_of, time_of, token_of
from suggestry.storage.schema import anonymous_feedback, traces

_EPOCH = date(1970, 1, 1)
_TRACE = pl.Schema({column.name: column.type.python_type for column in traces.columns})
_ANONYMOUS = pl.Schema({column.name: column.type.python_type for column in anonymous_feedback.columns})
_KINDS = ", ".join(f"bool_or(kind = '{kind}') AS {name}" for name, kind in FEEDBACK.items())

_JOIN = f"""
WITH listed AS (
    SELECT *, unnest(entries) AS entry, first_rank - 1 + generate_subscripts(entries, 1) AS position
    FROM (SELECT * EXCLUDE (served), from_json(served, '[["VARCHAR"]]') AS entries FROM traces)
), answered AS (
    SELECT trace_id, item_id, {_KINDS} FROM feedback WHERE trace_id BETWEEN $first AND $last GROUP BY ALL
), unnamed AS (
    SELECT trace_id, position AS place, {_KINDS} FROM anonymous GROUP BY ALL
)
SELECT trace_token, timestamp, timestamp::DATE AS day, user_id, client, device, route, release, fallback,
    position, entry[1] AS item_id, entry[2] AS source,
    {", ".join(f"coalesce(answered.{name} OR unnamed.{name}, false)::INTEGER AS {name}" for name in FEEDBACK)}
FROM listed
LEFT JOIN answered ON answered.trace_id = id AND answered.item_id = entry[1]
LEFT JOIN unnamed ON unnamed.trace_id = id AND place = position
"""


def served_items(home: Home, days: DayRange = ALL_DAYS, *, expired_too: bool = False) -> Iterator[pl.DataFrame]:
    """One row per served item, with 1 or 0 for each kind of feedback. In batches, of which there is at least one."""
    with home.state.read() as db:
        # They end at the newest trace, so that the count ends even while lists are being served.
        ids, erased = _within(days, traced_ids(db)), not_yet_scrubbed(db)
    with open_workspace(home) as workspace:
        workspace.add_view("feedback", _feedback(home, ids))
        for batch in map(_as_frame, read_traces(home.state, ids, expired_too=expired_too)):
            first, last = (batch["id"][0], batch["id"][-1]) if batch.height else (0, 0)
            workspace.duck.register("traces", batch.to_arrow())
            workspace.duck.register("anonymous", _anonymous_feedback(home, first, last).to_arrow())
            yield _without(erased, workspace.duck.sql(_JOIN, params={"first": first, "last": last}).pl())


def oldest_traced_day(home: Home) -> date | None:
    with home.state.read() as db:
        ids = traced_ids(db)
    return date.fromordinal(_EPOCH.toordinal() + int(time_of(ids.start) // DAY)) if ids else None


def feedback_in(events: pl.DataFrame, ids: range) -> pl.DataFrame:
    """The `item_id`, `kind` and `trace_id` of each event that answers one of these traces."""
    traced = events.filter(pl.col("kind").is_in(list(FEEDBACK.values()))).drop_nulls("trace_token")
    known = {token: id_of(token) for token in traced["trace_token"].unique()}
    trace_id = pl.col("trace_token").replace_strict(known, default=None, return_dtype=pl.Int64)
    return traced.select("item_id", "kind", trace_id=trace_id).filter(
        pl.col("trace_id").is_between(ids.start, ids.stop, closed="left")
    )


def _within(days: DayRange, ids: range) -> range:
    start, stop = (first_id_at(day * DAY) for day in ((days.first - _EPOCH).days, (days.last - _EPOCH).days + 1))
    return range(max(start, ids.start), min(stop, ids.stop)) or range(0)


def _feedback(home: Home, ids: range) -> Iterator[pl.DataFrame]:
    """The feedback on these traces, from any day, since a client's clock may be wrong and a file may have no times."""
    for events in stored_events(home):
        yield feedback_in(events, ids)
        if not ids:  # The columns were all that was needed.
            return


def _anonymous_feedback(home: Home, first: int, last: int) -> pl.DataFrame:
    with home.state.read() as db:
        rows = db.execute(select(anonymous_feedback).where(anonymous_feedback.c.trace_id.between(first, last))).all()
    return pl.DataFrame(map(tuple, rows), _ANONYMOUS, orient="row")


def _as_frame(batch: list[Trace]) -> pl.DataFrame:
    tokens = pl.Series([token_of(each.id) for each in batch], dtype=pl.String)
    times = pl.from_epoch(pl.Series([time_of(each.id) for each in batch], dtype=pl.Int64)).dt.replace_time_zone("UTC")
    return pl.DataFrame(map(tuple, batch), _TRACE, orient="row").with_columns(trace_token=tokens, timestamp=times)


def _without(user_ids: list[str], served: pl.DataFrame) -> pl.DataFrame:
    """The rows as they will be once these users have been scrubbed."""
    ids = pl.Series(user_ids, dtype=pl.String).implode()
    is_suggested = pl.col("route").is_in(NAMING_PEOPLE) & pl.col("item_id").is_in(ids)
    return served.with_columns(
        user_id=pl.when(~pl.col("user_id").is_in(ids)).then("user_id"),
        item_id=pl.when(is_suggested).then(pl.lit("")).otherwise("item_id"),
    )
