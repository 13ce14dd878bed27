"""Interactions, impressions and likes, derived from the whole event log."""

from datetime import datetime, timedelta

import polars as pl

from suggestry.core.times import VISIT_SECONDS
from suggestry.data.kinds import DISMISS, IMPRESSIONS, INTEREST, IS_CLICK, IS_IMPRESSION, SAVING, UNDISMISS, WITHDRAWALS
from suggestry.data.opinions import UNSEEN, is_liked, opinion_of_each_event
from suggestry.data.tables import TIME

_EVENTS_AT_A_TIME = 500_000
_MOST_FEEDBACK = 1_000_000


def since(moment: datetime | None) -> pl.Expr:
    """Whether a row's `timestamp` is that moment or later. False where either is absent."""
    return (pl.col("timestamp") >= pl.lit(moment, TIME)).fill_null(False)


def without_retries(events: pl.DataFrame) -> pl.DataFrame:
    """The events, with each `event_id` once.

    Merging is by day, so it misses a retry whose timestamp is on a later day.
    """
    if not events["event_id"].count():
        return events
    named = pl.col("event_id").is_not_null()
    in_order = events.filter(named).sort("timestamp", *events.columns, nulls_last=True)
    return pl.concat([events.filter(~named), in_order.unique("event_id", keep="first")])


def without_undone(log: pl.DataFrame) -> pl.DataFrame:
    """The log as if the dismissals that were taken back had never been made."""
    undoes, opinion = pl.col("event") == UNDISMISS, opinion_of_each_event(None)
    if (undoings := log.filter(undoes)).is_empty():
        return log
    undone = undoings.group_by("user", "item").agg(undone=opinion.max())
    dismisses = pl.col("event") == DISMISS
    standing = log.filter(dismisses).join(undone, ["user", "item"], "left").remove(opinion <= pl.col("undone"))
    return pl.concat([log.remove(undoes | dismisses), standing.drop("undone")])


def range_of_ratings(ratings: pl.Series) -> tuple[float, float] | None:
    """The lowest and highest rating, less outliers of over twice the 99th percentile, such as a 50 among 5s."""
    sizes = ratings.abs()
    usual = ratings.filter(sizes <= 2 * (sizes.quantile(0.99, "higher") or float("inf"))).sort()
    return (usual[0], usual[-1]) if len(usual) else None


def summarise(log: pl.DataFrame, middle: float | None) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """A log's pairs, dismissals, impressions and interactions.

    It works on groups of users, to bound the joins' memory.
    """
    users, found = log.select(pl.max("user")).item() or 0, []
    parts = log["user"] // (1 + users // (1 + log.height // _EVENTS_AT_A_TIME))
    for part in parts.unique().sort().to_list() or [0]:
        pairs = summarise_pairs(some := log.filter(parts == part), middle)
        found.append((pairs, dismissals(some, middle), impressions(some, pairs), interactions(some, pairs)))
    pairs, dismissed, shown, acts = (pl.concat(frames) for frames in zip(*found, strict=True))
    return pairs.rechunk(), dismissed, shown, acts.sort("timestamp", maintain_order=True)


def summarise_pairs(log: pl.DataFrame, middle: float | None) -> pl.DataFrame:
    """Each user's `opinion` of each item that they have seen, and whether it is `liked` and `saved`.

    A pair is `over_quota` if all of its events are.
    """
    saving = pl.when(pl.col("event").is_in(SAVING)).then("opinion")
    return (
        log.lazy()
        .filter(~pl.col("event").is_in(IMPRESSIONS))
        .with_columns(opinion=opinion_of_each_event(middle))
        .with_columns(saved=saving)
        .group_by("user", "item")
        .agg(pl.max("opinion", "saved"), pl.all("over_quota"), first=pl.min("timestamp"), last=pl.max("timestamp"))
        .with_columns(liked=is_liked(pl.col("opinion")), saved=is_liked(pl.col("saved")).fill_null(False))
        .sort("user", "item")
        .collect()
    )


def dismissals(log: pl.DataFrame, middle: float | None) -> pl.DataFrame:
    """Each `user` and `item` whose latest opinion is a dismissal.

    `otherwise` is the opinion that an undo would restore.
    """
    dismissed = log.filter(event=DISMISS).group_by("user", "item").agg(verdict=opinion_of_each_event(middle).max())
    others = log.join(dismissed, ["user", "item"], "semi").filter(pl.col("event") != DISMISS)
    return (
        dismissed.join(summarise_pairs(others, middle), ["user", "item"], "left")
        .with_columns(otherwise=pl.col("opinion").fill_null(UNSEEN))
        .filter(pl.col("verdict") > pl.col("otherwise"))
        .select("user", "item", "otherwise")
        .sort("user", "item")
    )


def interactions(log: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """The events of interest that have not been withdrawn: `user`, `item`, `kind` as a code, and `timestamp`."""
    kind = pl.col("event").replace_strict(INTEREST, range(len(INTEREST)), default=None, return_dtype=pl.UInt8)
    standing = log.remove("over_quota").select("user", "item", "timestamp", kind=kind).drop_nulls("kind")
    standing = standing.join(pairs.filter(~pl.col("liked")), on=["user", "item"], how="anti")
    withdrawals = log.filter(pl.col("event").is_in(WITHDRAWALS)).group_by("user", "item").agg(until=pl.max("timestamp"))
    standing = standing.join(withdrawals, on=["user", "item"], how="left").filter(
        pl.col("until").is_null() | (pl.col("timestamp") > pl.col("until"))
    )
    return standing.select("user", "item", "kind", "timestamp").sort("user", "item", "kind")


def impressions(log: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Impressions of items not yet read.

    At most one a day counts, since `displayed` and `in_view` may report the same one.
    """
    shown = log.filter(pl.col("event").is_in(IMPRESSIONS), pl.col("timestamp").is_not_null())
    daily = shown.group_by("user", "item", day=pl.col("timestamp").dt.date()).agg(
        pl.min("timestamp"), pl.all("over_quota")
    )
    unread = daily.join(pairs.select("user", "item", "liked", "first"), on=["user", "item"], how="left").filter(
        pl.col("liked").is_null() | (pl.col("timestamp") <= pl.col("first"))
    )
    return unread.select("user", "item", "timestamp", "over_quota").sort(pl.all())


def list_feedback(log: pl.DataFrame) -> pl.DataFrame:
    """The latest impressions and clicks, oldest first.

    An impression has its `position` and `client`, and the `page`: the item that its reader was at, if any.
    """
    log = log.remove("over_quota").drop_nulls("timestamp")
    rows = log.filter(IS_CLICK | IS_IMPRESSION).select(
        "timestamp",
        IS_CLICK.alias("is_click"),
        "user",
        "position",
        "item",
        "client",
        is_traced=pl.col("trace_token").is_not_null(),
    )
    rows = rows.sort(pl.all()).filter(pl.int_range(pl.len(), 0, -1).over("is_click") <= _MOST_FEEDBACK)
    pages = log.filter(pl.col("event").is_in(INTEREST)).join(rows.remove("is_click"), "user", "semi")
    # A click at the very moment of an impression came after it.
    opened = pl.col("timestamp") + pl.duration(microseconds=IS_CLICK.cast(pl.Int64))
    pages = pages.select(opened, "user", page="item").sort(pl.all())
    visit = timedelta(seconds=VISIT_SECONDS)
    return rows.join_asof(pages, on="timestamp", by="user", tolerance=visit, check_sortedness=False)
