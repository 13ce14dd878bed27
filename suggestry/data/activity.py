"""How busy each day of a log is, and when its data begins and ends."""

from datetime import datetime

import polars as pl

from suggestry.data.kinds import INTEREST

_USUAL_DAYS = 28
_MEANINGFUL_SHARE = 0.1
_FEW_EVENTS = 20
"""A day with more events than this counts as active, however much busier other days are."""


def daily_activity(log: pl.DataFrame) -> pl.DataFrame:
    """Each `day` with any interest shown, oldest first, with its number of `events` and its `newest` one."""
    times = log.filter(pl.col("event").is_in(INTEREST)).select("timestamp").drop_nulls()
    days = times.group_by(day=pl.col("timestamp").dt.date())
    return days.agg(events=pl.len(), newest=pl.col("timestamp").max()).sort("day")


def end_of_data(days: pl.DataFrame) -> datetime | None:
    """The newest event of the newest day that has a meaningful share of a usual day's activity.

    This keeps a few test events, added to an old log, from moving "now" far past the real data.
    """
    if days.is_empty():
        return None
    sizes = days["events"].sort()
    # The event count of the day that holds the median event.
    typical = sizes.filter(sizes.cum_sum() >= sizes.sum() / 2)[0]
    active = days.filter(pl.col("events") > min(_MEANINGFUL_SHARE * typical, _FEW_EVENTS))
    usual = pl.col("events").tail(_USUAL_DAYS).median()
    newest: datetime = active.filter(pl.col("events") > _MEANINGFUL_SHARE * usual)["newest"][-1]
    return newest


def without_strays(days: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """The days from the site's real beginning to `now`, so that wrong dates do not make a young site look old.

    Earlier days count only if, with the empty ones between them, they average a meaningful share of the recent rate.
    """
    days = days.filter(pl.col("day") <= now.date())
    ages, since = (now.date() - days["day"]).dt.total_days() + 1, days["events"].cum_sum(reverse=True)
    is_half = since >= since[0] / 2
    recent_rate = since.filter(is_half)[-1] / ages.filter(is_half)[-1]
    return days[(since - ages * min(_MEANINGFUL_SHARE * recent_rate, _FEW_EVENTS)).arg_max() :]
