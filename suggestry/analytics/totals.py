"""Daily click-through totals and their rates: counted from the traces while those last, and stored after that."""

import logging
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

import polars as pl
from sqlalchemy import ColumnElement, Connection, func, select

from suggestry.analytics.counting import count_all
from suggestry.analytics.dimensions import ALL_DAYS, COUNTS, DENOMINATOR, DIMENSIONS, ITEM, RATES, DayRange
from suggestry.analytics.feedback import drop_old_feedback
from suggestry.analytics.served import read_traces, served_items, traced_ids
from suggestry.core.times import DAY
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.planner import Record
from suggestry.storage.artifacts.records import UNPLANNED, load_records, save_record
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, first_id_at, time_of
from suggestry.storage.objects import MissingError
from suggestry.storage.schema import expired_traces, traces

CLICK_THROUGH = Node("click_through")
TOTALS = pl.Schema(
    dict.fromkeys(DIMENSIONS, pl.String) | {"position": pl.Int64, "day": pl.Date} | dict.fromkeys(COUNTS, pl.Int64)
)
_EPOCH = date(1970, 1, 1)

logger = logging.getLogger(__name__)


def all_served_items(home: Home, days: DayRange = ALL_DAYS, *, expired_too: bool = False) -> Iterator[pl.DataFrame]:
    """The `served_items` of these days, with all feedback up to this moment, in at least one batch."""
    count_all(home)
    start, stop = (first_id_at(day * DAY) for day in ((days.first - _EPOCH).days, (days.last - _EPOCH).days + 1))
    with home.state.read() as db:
        stored = traced_ids(db)  # Stop at the newest trace, or a busy site's count would never end.
    ids = range(max(start, stored.start), min(stop, stored.stop)) or range(0)
    for batch in read_traces(home.state, ids, expired_too=expired_too):
        with home.state.read() as db:
            items = served_items(db, batch)
        yield items


def daily_totals(home: Home, days: DayRange = ALL_DAYS) -> pl.DataFrame:
    """One row per combination of the dimensions, up to this moment."""
    counted = _count(home, days)
    with home.state.read() as db:  # After the count, because traces may be saved and deleted during it.
        ids = traced_ids(db)
    oldest = datetime.fromtimestamp(time_of(ids.start), UTC).date() if ids else date.max
    kept = _saved_totals(home).filter(pl.col("day").is_between(days.first, days.last))
    expired = _expired_days(kept, counted, oldest)
    is_expired = pl.col("day").is_in(expired)
    return pl.concat([kept.filter(is_expired), counted.filter(~is_expired)]).sort(DIMENSIONS)


def item_totals(home: Home, by: Sequence[str], days: DayRange = ALL_DAYS) -> pl.DataFrame:
    """One row per item, day, route and combination of these dimensions, on the days that still have traces."""
    return _count(home, days, list(dict.fromkeys([ITEM, "day", "route", *by])))


def keep_totals(home: Home) -> Result:
    """Save the totals, and only then delete the traces of the days that have wholly expired."""
    with home.lock():
        with home.state.read() as db:
            is_done = _of_expired_days(db)
        totals = daily_totals(home)
        stored = home.lake.put(f"{CLICK_THROUGH.asset}/totals.parquet", totals)
        result = Result({"totals": stored}, {"days": totals["day"].n_unique()})
        with home.state.write() as db:
            save_record(db, CLICK_THROUGH, Record(UNPLANNED, result))
            db.execute(expired_traces.delete().where(is_done))
            drop_old_feedback(db)
        return result


def has_expired_days(home: Home) -> bool:
    """Whether `keep_totals` would free any traces. That is so once a day at most."""
    with home.state.read() as db:
        return db.scalar(select(expired_traces.c.first_id).where(_of_expired_days(db)).limit(1)) is not None


def add_up(totals: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    sums = pl.col(COUNTS).sum()
    return totals.group_by(by).agg(sums) if by else totals.select(sums)


def _saved_totals(home: Home) -> pl.DataFrame:
    """The totals in the lake. Once a day's traces are gone, nothing can compute its rows again."""
    with home.state.read() as db:
        record = load_records(db, asset=CLICK_THROUGH.asset).get(CLICK_THROUGH)
    if not record:
        return TOTALS.to_frame()
    try:
        saved = home.lake.read(record.result.main)
    except MissingError as error:
        logger.warning("%s So days whose traces have expired are left out.", error)
        return TOTALS.to_frame()
    # A file from before a count existed has no column for it.
    return pl.concat([TOTALS.to_frame(), saved], how="diagonal").with_columns(pl.col(COUNTS).fill_null(0))


def _count(home: Home, days: DayRange, by: Sequence[str] = DIMENSIONS) -> pl.DataFrame:
    types = {name: TOTALS.get(name, pl.String()) for name in (*by, *COUNTS)}
    counted: list[pl.DataFrame] = []
    for items in all_served_items(home, days, expired_too=True):
        counted.append(add_up(items.with_columns(item="item_id"), by).cast(pl.Schema(types)))
        if sum(map(len, counted)) > 2 * len(counted[0]):  # So that memory follows the groups, and not the traces.
            counted = [add_up(pl.concat(counted), by)]
    return add_up(pl.concat(counted), by)


def _of_expired_days(db: Connection) -> ColumnElement[bool]:
    oldest = db.scalar(select(func.min(traces.c.id)))
    in_force_since = min(time.time(), time_of(oldest)) if oldest else time.time()
    return expired_traces.c.last_id < first_id_at(in_force_since // DAY * DAY)


def _expired_days(kept: pl.DataFrame, counted: pl.DataFrame, oldest_traced: date) -> list[date]:
    """The days that have lost traces since they were kept. Traces go oldest first, so no later day has.

    The retention setting cannot tell: workers follow the live release's, and it may have been shorter before.
    """
    before, now = (dict(add_up(each, ["day"]).select("day", "served").iter_rows()) for each in (kept, counted))
    return [day for day, served in before.items() if day <= oldest_traced and now.get(day, 0) < served]


def rates(totals: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """The counts and rates of each group, or of everything. With nothing served, a rate is null.

    Lists that may hold people count only where routes are told apart, so that they dilute no client's articles.
    """
    if "route" not in by:
        totals = totals.remove(pl.col("route").is_in(NAMING_PEOPLE))
    shares = {rate: (pl.col(count) / pl.col(DENOMINATOR)).fill_nan(None) for rate, count in RATES.items()}
    groups = add_up(totals, by).with_columns(**shares)
    if ITEM in by:
        return groups.sort(["clicks", "served", *by], descending=[True, True, *[False] * len(by)], nulls_last=True)
    return groups.sort(by, nulls_last=True) if by else groups


def short_table(groups: pl.DataFrame, dimension: str, most: int) -> pl.DataFrame:
    """The rows of one dimension's `rates` that a summary shows: the first positions, latest days, or most served."""
    if dimension == "position":
        return groups.head(most)
    if dimension == "day":
        return groups.tail(most)
    return groups.sort("served", descending=True, maintain_order=True).head(most)
