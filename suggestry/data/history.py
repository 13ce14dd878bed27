"""Interactions, impressions and likes, derived from the whole event log."""

from datetime import datetime

import polars as pl

from suggestry.data.kinds import IMPRESSIONS, INTEREST, WITHDRAWALS
from suggestry.data.opinions import is_liked, opinion_of_each_event
from suggestry.data.tables import TIME


def since(moment: datetime | None) -> pl.Expr:
    """Whether a row's `timestamp` is that moment or later. False where either is absent."""
    return (pl.col("timestamp") >= pl.lit(moment, TIME)).fill_null(False)


def without_retries(events: pl.DataFrame) -> pl.DataFrame:
    """The events, with each `event_id` once. Merging by day misses a retry that was stamped with a later day."""
    if not events["event_id"].count():
        return events
    named = pl.col("event_id").is_not_null()
    in_order = events.filter(named).sort("timestamp", *events.columns, nulls_last=True)
    return pl.concat([events.filter(~named), in_order.unique("event_id", keep="first")])


def range_of_ratings(ratings: pl.Series) -> tuple[float, float] | None:
    """The lowest and highest rating, less outliers of over twice the 99th percentile, such as a 50 among 5s."""
    sizes = ratings.abs()
    usual = ratings.filter(sizes <= 2 * (sizes.quantile(0.99, "higher") or float("inf"))).sort()
    return (usual[0], usual[-1]) if len(usual) else None


def summarise_pairs(log: pl.DataFrame, middle: float | None) -> pl.DataFrame:
    """Each user's `opinion` of each item that they have seen, and whether that means it is `liked`."""
    return (
        log.lazy()
        .filter(~pl.col("event").is_in(IMPRESSIONS))
        .with_columns(opinion=opinion_of_each_event(middle))
        .group_by("user", "item")
        .agg(first=pl.min("timestamp"), last=pl.max("timestamp"), opinion=pl.max("opinion"))
        .with_columns(liked=is_liked(pl.col("opinion")))
        .sort("user", "item")
        .collect()
    )


def interactions(log: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The events of interest that have not been withdrawn: `user`, `item`, `kind` as a code, and `timestamp`."""
    kind = pl.col("event").replace_strict(INTEREST, range(len(INTEREST)), default=None, return_dtype=pl.UInt8)
    standing = log.select("user", "item", "timestamp", kind=kind).drop_nulls("kind")
    standing = standing.join(pairs.filter(~pl.col("liked")), on=["user", "item"], how="anti")
    withdrawals = log.filter(pl.col("event").is_in(WITHDRAWALS)).group_by("user", "item").agg(until=pl.max("timestamp"))
    standing = standing.join(withdrawals, on=["user", "item"], how="left").filter(
        pl.col("until").is_null() | (pl.col("timestamp") > pl.col("until"))
    )
    return standing.select("user", "item", "kind", "timestamp").sort("timestamp", "user", "item", "kind")


def impressions(log: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Impressions of unread items. One a day at most, since `displayed` and `in_view` may be the same showing."""
    shown = log.filter(pl.col("event").is_in(IMPRESSIONS), pl.col("timestamp").is_not_null())
    daily = shown.group_by("user", "item", day=pl.col("timestamp").dt.date()).agg(pl.min("timestamp"))
    unread = daily.join(pairs, on=["user", "item"], how="left").filter(
        pl.col("liked").is_null() | (pl.col("timestamp") <= pl.col("first"))
    )
    return unread.select("user", "item", "timestamp").sort(pl.all())
