"""The running totals behind the overview: each day's lists and feedback by client, by source and by item.

They hold exactly what `served_items` gives for the traces that have been counted. A trace is counted once, with the
feedback that it has by then, and `updating_totals` adds any later change.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import polars as pl
from sqlalchemy import Connection, exists, func, literal_column, select

from suggestry.analytics.dimensions import FEEDBACK
from suggestry.analytics.served import served_items, served_lists
from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.core.text import key_of
from suggestry.core.times import DAY
from suggestry.recommend.rules.store import load_rules
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, Trace, time_of
from suggestry.storage.schema import late_traces, running_totals, totals_cursor, traces
from suggestry.storage.state import State, replace_row
from suggestry.storage.statements import insert_rows, select_rows

Dimension = Literal["client", "source", "item"]
_OF_ITEMS = ("served", "clicks", "saves", "finishes", "conversions")
MEASURES = ("lists", "fallbacks", *_OF_ITEMS)
"""Only a client has the first two, since a list has many sources and items."""
MEASURED_KINDS = {kind for name, kind in FEEDBACK.items() if name in MEASURES}
OTHER_CLIENTS = "(other)"
"""The row of the clients for which a day has no room. Anyone with a browser's key can make clients up."""

_TRACES_AT_A_TIME = 2_000
"""One step of counting holds the write lock for some tens of milliseconds."""
_ITEM_DAYS = 90
"""How long items' totals are kept. Those of clients and sources are few, and stay."""
_OWN_CLIENTS = (DEFAULT_CLIENT, "email", "newsfeed", "portal")
_CLIENTS_A_DAY, _ESTABLISHED_CLIENTS, _ESTABLISHING_DAYS = 100, 100, 30

_TOTALS = running_totals.c
_BY_DAY = pl.Schema({"day": pl.Int32, "name": pl.String} | dict.fromkeys(MEASURES, pl.Int64))


class Cursor(NamedTuple):
    """The last trace, log entry and imported batch that have been counted."""

    trace_id: int = 0
    log_offset: int = 0
    batch_id: int = 0
    basis: str = ""
    """A hash of whatever can take feedback back. When it changes, the feedback is read again."""
    event_names: dict[str, str] | None = None

    @property
    def place_in_events(self) -> tuple[int, int, str]:
        return self.log_offset, self.batch_id, self.basis


def load_cursor(db: Connection) -> Cursor:
    return Cursor(*db.execute(select(*(totals_cursor.c[name] for name in Cursor._fields))).first() or ())


def move_cursor(db: Connection, **changes: Any) -> Cursor:
    cursor = load_cursor(db)._replace(**changes)
    replace_row(db, totals_cursor, id=1, **cursor._asdict())
    return cursor


def count_lists(state: State, clients: Collection[str]) -> Iterator[None]:
    """Count the traces that are stored by now, yielding after each transaction. `clients` are those in the settings."""
    with state.read() as db:
        reached, newest = load_cursor(db).trace_id, db.scalar(select(func.max(traces.c.id))) or 0
        late = db.execute(select(func.count()).select_from(late_traces)).scalar_one()
    while reached < newest:
        with state.write() as db:
            new = select(traces).where(traces.c.id > (reached := load_cursor(db).trace_id)).order_by(traces.c.id)
            batch = select_rows(db, new.limit(_TRACES_AT_A_TIME), Trace)
            _add_lists(db, batch, clients)
            reached = move_cursor(db, trace_id=max(each.id for each in batch)).trace_id if batch else newest
        yield
    some_late = select(late_traces.c.id).order_by(late_traces.c.id).limit(_TRACES_AT_A_TIME)
    for _ in range(0, late, _TRACES_AT_A_TIME):
        with state.write() as db:
            _add_lists(db, select_rows(db, select(traces).where(traces.c.id.in_(some_late)), Trace), clients)
            db.execute(late_traces.delete().where(late_traces.c.id.in_(some_late)))
        yield


@contextmanager
def updating_totals(db: Connection, trace_ids: Collection[int], clients: Collection[str]) -> Iterator[None]:
    """Add to the totals whatever difference the block makes to these traces' feedback."""
    is_counted = traces.c.id <= load_cursor(db).trace_id, ~exists().where(late_traces.c.id == traces.c.id)
    queries = (select(traces).where(condition, *is_counted) for condition in among(traces.c.id, trace_ids))
    if not (batch := [trace for query in queries for trace in select_rows(db, query, Trace)]):
        yield
        return
    before = served_items(db, batch)
    yield
    changes = served_items(db, batch).with_columns(pl.col(name) - before[name] for name in _OF_ITEMS)
    _add(db, changes.filter(pl.any_horizontal(pl.col(_OF_ITEMS) != 0)).with_columns(lists=0, fallbacks=0), clients)


def _add_lists(db: Connection, batch: list[Trace], clients: Collection[str]) -> None:
    if batch:
        lists = served_lists(batch).select("day", "client", "route", lists=1, fallbacks="fallback")
        _add(db, pl.concat([lists, served_items(db, batch)], how="diagonal"), clients)
        oldest_kept = time_of(min(batch).id) // DAY - _ITEM_DAYS
        db.execute(running_totals.delete().where(_TOTALS.dimension == "item", _TOTALS.day < oldest_kept))


def _add(db: Connection, counts: pl.DataFrame, clients: Collection[str]) -> None:
    """Add rows that have `MEASURES`. One with no `source` or `item_id` counts for its client alone."""
    counts = counts.remove(pl.col("route").is_in(NAMING_PEOPLE))
    counts = counts.with_columns(pl.col("client").fill_null(""), pl.col("day").cast(pl.Int32), item="item_id")
    rows = []
    for (day,), of_day in counts.group_by("day"):
        crowded_out = pl.col("client").is_in(_clients_without_room(db, day, set(of_day["client"]), clients))
        of_day = of_day.with_columns(client=pl.when(crowded_out).then(pl.lit(OTHER_CLIENTS)).otherwise("client"))
        for dimension in ("client", "source", "item"):
            sums = of_day.drop_nulls(dimension).group_by(dimension).agg(pl.col(MEASURES).sum())
            rows += [(dimension, day, key_of(row[0]) >> 1, *row) for row in sums.iter_rows()]
    additions = ", ".join(f"{name} = running_totals.{name} + excluded.{name}" for name in MEASURES)
    columns = ("dimension", "day", "key", "name", *MEASURES)
    insert_rows(db, running_totals, columns, rows, f"(dimension, day, key) DO UPDATE SET {additions}")


def configured_clients(db: Connection, in_settings: Iterable[str]) -> set[str]:
    """Suggestry's own clients, and those that the settings or a rule names. A request may name any other."""
    in_rules = {rule.client for _, rule in load_rules(db) if rule.client and not rule.client.endswith("*")}
    return {*_OWN_CLIENTS, *in_settings, *in_rules}


def _clients_without_room(db: Connection, day: int, names: set[str], in_settings: Collection[str]) -> list[str]:
    """The clients that must share the `OTHER_CLIENTS` row because the day is full.

    Configured and established clients always have room. A full day stays full, so a click joins its list's row.
    """
    unnamed = {"", OTHER_CLIENTS}
    clients = select(_TOTALS.name).filter_by(dimension="client").where(_TOTALS.name.not_in(unnamed))
    present = set(db.scalars(clients.filter_by(day=day)))
    new, room = names - present - unnamed, max(_CLIENTS_A_DAY - len(present), 0)
    if len(new) <= room:
        return []
    # Rank by active days first, so that a flood of requests cannot displace a small, regular client.
    earlier = clients.where(_TOTALS.day.between(day - _ESTABLISHING_DAYS, day - 1)).group_by(_TOTALS.name)
    ranked = earlier.order_by(func.count().desc(), func.sum(_TOTALS.lists).desc(), _TOTALS.name)
    established = set(db.scalars(ranked.limit(_ESTABLISHED_CLIENTS)))
    return sorted(new - established - configured_clients(db, in_settings))[room:]


def totals_by_day(db: Connection, dimension: Dimension, days: range) -> pl.DataFrame:
    """One row for each `day` and `name` that had a list. The lists of no client have the empty name."""
    query = select(*(_TOTALS[name] for name in _BY_DAY)).filter_by(dimension=dimension)
    rows = db.execute(query.where(_TOTALS.day >= days.start, _TOTALS.day < days.stop))
    return pl.DataFrame(map(tuple, rows), _BY_DAY, orient="row").cast({"day": pl.Date})


def top_items(db: Connection, measure: str, days: range, most: int) -> dict[str, list[int]]:
    """The `MEASURES` by id, of the clicked items that have the most of one measure."""
    of_items = select(_TOTALS.key).filter_by(dimension="item").group_by(_TOTALS.key)
    # The 0 is a literal, so that both databases see that the partial index of clicked rows applies.
    clicked = of_items.where(_TOTALS.day >= days.start, _TOTALS.day < days.stop, _TOTALS.clicks > literal_column("0"))
    total = func.sum(_TOTALS[measure])
    keys = db.scalars(clicked.having(total > 0).order_by(total.desc(), _TOTALS.key).limit(most)).all()
    sums = (func.sum(_TOTALS[name]) for name in MEASURES)
    query = of_items.add_columns(func.min(_TOTALS.name), *sums).where(_TOTALS.day.in_(days), _TOTALS.key.in_(keys))
    rows = sorted(db.execute(query), key=lambda row: keys.index(row.key))
    return {item_id: [int(count) for count in counts] for _, item_id, *counts in rows}
