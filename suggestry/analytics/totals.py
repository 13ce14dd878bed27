"""Daily click-through totals and their rates: counted from the traces while those last, and stored after that."""

import time
from collections.abc import Sequence
from datetime import date

import polars as pl
from sqlalchemy import ColumnElement, Connection, func, select

from suggestry.analytics.dimensions import ALL_DAYS, COUNTS, DENOMINATOR, DIMENSIONS, ITEM, RATES, DayRange
from suggestry.analytics.kept import TOTALS, load_totals, save_totals
from suggestry.analytics.served import oldest_traced_day, served_items
from suggestry.analytics.traced import traced_ids
from suggestry.core.times import DAY
from suggestry.site.home import Home
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, first_id_at, time_of
from suggestry.storage.schema import anonymous_feedback, expired_traces, traces


def daily_totals(home: Home, days: DayRange = ALL_DAYS) -> pl.DataFrame:
    """One row per combination of the dimensions, up to this moment."""
    counted = _count(home, days)
    # Asked after the count, because traces may be kept and deleted during it.
    oldest = oldest_traced_day(home) or date.max
    kept = load_totals(home).filter(pl.col("day").is_between(days.first, days.last))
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
        result = save_totals(home, daily_totals(home))
        with home.state.write() as db:
            db.execute(expired_traces.delete().where(is_done))
            left = traced_ids(db)
            db.execute(anonymous_feedback.delete().where(~anonymous_feedback.c.trace_id.between(left.start, left.stop)))
        return result


def has_expired_days(home: Home) -> bool:
    """Whether `keep_totals` would free any traces. That is so once a day at most."""
    with home.state.read() as db:
        return db.scalar(select(expired_traces.c.first_id).where(_of_expired_days(db)).limit(1)) is not None


def add_up(totals: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    sums = pl.col(COUNTS).sum()
    return totals.group_by(by).agg(sums) if by else totals.select(sums)


def _count(home: Home, days: DayRange, by: Sequence[str] = DIMENSIONS) -> pl.DataFrame:
    types = {name: TOTALS.get(name, pl.String()) for name in (*by, *COUNTS)}
    counted: list[pl.DataFrame] = []
    for items in served_items(home, days, expired_too=True):
        counted.append(add_up(items.with_columns(served=1, item="item_id"), by).cast(pl.Schema(types)))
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


def most_telling(groups: pl.DataFrame, dimension: str, most: int) -> pl.DataFrame:
    """Of one dimension's `rates`: the first positions, the latest days, or else what was served most."""
    if dimension == "position":
        return groups.head(most)
    if dimension == "day":
        return groups.tail(most)
    return groups.sort("served", descending=True, maintain_order=True).head(most)
