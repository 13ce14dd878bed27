"""What a log says once it is read as a whole: who likes what, and when the data ends."""

from datetime import datetime

import polars as pl

from suggestry.data.kinds import GLANCES, IMPRESSIONS, INTEREST, WITHDRAWALS

_USUAL_DAYS = 28
_MEANINGFUL_SHARE = 0.1


def summarise_pairs(log: pl.DataFrame, rating_scale: tuple[float, float] | None) -> pl.DataFrame:
    """Whether each user likes each item that they have seen.

    The latest opinion decides, so a save undoes an earlier removal but a mere view does not. A rating below the middle
    of the scale is an opinion against. Where times are equal or absent, the opinion against wins.
    """
    middle = sum(rating_scale) / 2 if rating_scale else (pl.col("rating").min() + pl.col("rating").max()) / 2
    against = pl.col("event").is_in(WITHDRAWALS) | (pl.col("rating") < middle).fill_null(False)
    in_favour = ~against & (~pl.col("event").is_in(GLANCES) | pl.col("rating").is_not_null())
    moment = pl.col("timestamp").dt.epoch().fill_null(-(2**62))
    return (
        log.lazy()
        .filter(~pl.col("event").is_in(IMPRESSIONS))
        .with_columns(against=pl.when(against).then(moment), in_favour=pl.when(in_favour).then(moment))
        .group_by("user", "item")
        .agg(pl.max("against", "in_favour", "timestamp"))
        .select(
            "user",
            "item",
            "timestamp",
            liked=pl.col("against").is_null() | (pl.col("in_favour") > pl.col("against")).fill_null(False),
        )
        .sort("user", "item")
        .collect()
    )


def daily_activity(log: pl.DataFrame) -> pl.DataFrame:
    """Each `day` with any interest shown, oldest first, with its number of `events` and its `newest` one."""
    times = log.filter(pl.col("event").is_in(INTEREST)).select("timestamp").drop_nulls()
    days = times.group_by(day=pl.col("timestamp").dt.date())
    return days.agg(events=pl.len(), newest=pl.col("timestamp").max()).sort("day")


def end_of_data(log: pl.DataFrame) -> datetime | None:
    """The newest event of the newest day that has a meaningful share of a usual day's activity.

    So a test event on top of an old log does not move "now" past everything that has happened.
    """
    usual = pl.col("events").tail(_USUAL_DAYS).median()
    meaningful = daily_activity(log).filter(pl.col("events") > _MEANINGFUL_SHARE * usual)
    return meaningful["newest"][-1] if meaningful.height else None
