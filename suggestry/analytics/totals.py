"""Daily totals: counted afresh from the traces while those last, and as they were kept after that."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from suggestry.analytics.dimensions import ALL_DAYS, COUNTS, DIMENSIONS, Days
from suggestry.analytics.kept import TOTALS, load_totals, save_totals
from suggestry.analytics.served import oldest_traced_day, served_items
from suggestry.home import Home
from suggestry.pipeline.inputs import Result


def daily_totals(home: Home, days: Days = ALL_DAYS) -> pl.DataFrame:
    """One row per combination of the dimensions, up to this moment."""
    kept = load_totals(home).filter(pl.col("day").is_between(days.first, days.last))
    counted = _count(home, days)
    # Asked after the count, because traces may expire during it.
    expired = _expired_days(kept, counted, oldest_traced_day(home) or date.max)
    is_expired = pl.col("day").is_in(expired)
    return pl.concat([kept.filter(is_expired), counted.filter(~is_expired)]).sort(DIMENSIONS)


def keep_totals(home: Home) -> Result:
    with home.lock():
        return save_totals(home, daily_totals(home))


def add_up(totals: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    sums = pl.col(COUNTS).sum()
    return totals.group_by(by).agg(sums) if by else totals.select(sums)


def _count(home: Home, days: Days) -> pl.DataFrame:
    each = (add_up(items.with_columns(served=1), DIMENSIONS).cast(TOTALS) for items in served_items(home, days))
    return add_up(pl.concat(each), DIMENSIONS)


def _expired_days(kept: pl.DataFrame, counted: pl.DataFrame, oldest_traced: date) -> list[date]:
    """The days that have lost traces since they were kept. Traces expire oldest first, so no later day has.

    The retention setting cannot tell: workers follow the live release's, and it may have been shorter before.
    """
    before, now = (dict(add_up(each, ["day"]).select("day", "served").iter_rows()) for each in (kept, counted))
    return [day for day, served in before.items() if day <= oldest_traced and now.get(day, 0) < served]
