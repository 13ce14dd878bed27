"""How busy each day of a log is, and when its data ends."""

from datetime import datetime

import polars as pl

from suggestry.data.kinds import INTEREST

_USUAL_DAYS = 28
_MEANINGFUL_SHARE = 0.1


def daily_activity(log: pl.DataFrame) -> pl.DataFrame:
    """Each `day` with any interest shown, oldest first, with its number of `events` and its `newest` one."""
    times = log.filter(pl.col("event").is_in(INTEREST)).select("timestamp").drop_nulls()
    days = times.group_by(day=pl.col("timestamp").dt.date())
    return days.agg(events=pl.len(), newest=pl.col("timestamp").max()).sort("day")


def end_of_data(days: pl.DataFrame) -> datetime | None:
    """The newest event of the newest day that has a meaningful share of a usual day's activity.

    So a test event on top of an old log does not move "now" past everything that has happened.
    """
    usual = pl.col("events").tail(_USUAL_DAYS).median()
    meaningful = days.filter(pl.col("events") > _MEANINGFUL_SHARE * usual)
    return meaningful["newest"][-1] if meaningful.height else None
