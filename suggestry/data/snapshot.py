"""The site as models see it: users and items as numbers, and who has read what as sparse matrices."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from suggestry.core.arrays import Indices
from suggestry.core.matrices.rows import Matrix, from_cells, lengths, transposed
from suggestry.data import activity, history, visitors
from suggestry.data.filters import FILTERED
from suggestry.data.kinds import INTEREST, KINDS
from suggestry.data.tables import ANYONE, OVER_QUOTA, TIME

RatingScale = tuple[float, float] | None

SHOWABLE = pl.col("listed") & ~pl.col("hidden") & (pl.col("work") == pl.int_range(pl.len()))
"""Whether a row of a catalogue may be shown at all, whatever its age."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The data that a model is fitted on.

    A user's or an item's number is its row in `profiles` or `catalogue`. Both are sorted by id.
    """

    pairs: pl.DataFrame
    """Each `user` and `item` that they have seen, sorted, with `opinion`, `liked`, `saved`, `first` and `last`.

    Those that are `over_quota` are in their own reader's history, but no model learns from them: see `liked`.
    """
    dismissals: pl.DataFrame
    """The dismissals in force, with what is needed to undo each. See `history.dismissals`."""
    profiles: pl.DataFrame
    """Every user who appears in any table. Row 0 is `ANYONE`, the unknown visitor."""
    catalogue: pl.DataFrame
    """Every item in the items table or in events. `work` is the row of the item that stands for it and its duplicates.

    An item is `listed` unless the site has a catalogue that lacks it. See also `recommendable`.
    """
    impressions: pl.DataFrame
    """A `user`, `item` and `timestamp` for each day on which the item was shown to the user, until they read it.

    Those that are `over_quota` bear only on that user's own list.
    """
    interactions: pl.DataFrame
    """The events of interest that are neither withdrawn nor over quota, oldest first. See `history.interactions`."""
    feedback: pl.DataFrame
    """The latest impressions and clicks. See `history.list_feedback`."""
    follows: pl.DataFrame
    """Each `user`, whom they have `followed`, in that order, and the `timestamp`."""
    days: pl.DataFrame
    """The number of events on each day. See `activity.daily_activity`."""
    summary: pl.DataFrame
    """One row: `now`, `middle_rating`, and the size of each table."""
    sign_ins: pl.DataFrame
    """The devices that accounts have signed in on, and those accounts. See `visitors.SIGN_INS`."""

    @classmethod
    def of(
        cls,
        *,
        rating_scale: RatingScale = None,
        max_age_days: float | None = None,
        now: datetime | None = None,
        only_listed: bool = False,
        **tables: pl.DataFrame,
    ) -> Self:
        """A snapshot of `events`, `items`, `users` and `follows`, any of which may be absent or lack optional columns.

        With `only_listed`, an id that `items` lacks is not recommendable.

        >>> Snapshot.of(events=pl.DataFrame({"user_id": ["ada"], "item_id": ["x"]})).likes.nnz
        1
        """
        events, items, users, follows = (_complete(name, tables.get(name)) for name in FILTERED)
        sign_ins = visitors.sign_ins(events)
        events = visitors.by_reader(events.drop_nulls("item_id") if events["item_id"].has_nulls() else events, sign_ins)
        user_ids = _distinct(
            pl.Series([ANYONE]), events["user_id"], users["user_id"], *follows["user_id", "followed_id"]
        )
        item_ids = _distinct(items["item_id"], events["item_id"])
        duplicates = _duplicate_records(items)
        works = _positions(item_ids.replace(duplicates["item_id"], duplicates["work_id"]), item_ids)

        events = history.without_retries(events)
        log = events.select(
            pl.col("event").cast(pl.Enum(sorted({*KINDS, *events["event"].unique()}))),
            "timestamp",
            "rating",
            "position",
            "client",
            "trace_token",
            OVER_QUOTA,
            user=_positions(events["user_id"], user_ids),
            item=works.gather(_positions(events["item_id"], item_ids)),
        )
        feedback = history.list_feedback(log)
        log = history.without_undone(log.drop("position", "client", "trace_token"))
        scale = rating_scale or history.range_of_ratings(log["rating"])
        middle = sum(scale) / 2 if scale else None
        pairs, dismissals, impressions, interactions = history.summarise(log, middle)
        log = log.select("event", "timestamp", "over_quota").remove("over_quota")
        days = activity.daily_activity(log)
        now = now or activity.end_of_data(days)
        sizes = {"events": int(log["event"].is_in(INTEREST).sum()), "items": items.height, "users": users.height}
        catalogue = item_ids.to_frame("item_id").join(items, on="item_id", how="left", maintain_order="left")
        listed = item_ids.is_in(items["item_id"].implode()) | (not only_listed)
        return cls(
            pairs=pairs,
            dismissals=dismissals,
            profiles=user_ids.to_frame("user_id").join(users, on="user_id", how="left", maintain_order="left"),
            catalogue=_with_eligibility(catalogue.with_columns(work=works, listed=listed), pairs, now, max_age_days),
            impressions=impressions,
            interactions=interactions,
            feedback=feedback,
            follows=follows.select(
                "timestamp",
                user=_positions(follows["user_id"], user_ids),
                followed=_positions(follows["followed_id"], user_ids),
            ).sort("user", "followed"),
            days=days,
            sign_ins=sign_ins,
            summary=pl.DataFrame(
                {"now": pl.Series([now], dtype=TIME), **sizes, "follows": follows.height}
            ).with_columns(middle_rating=pl.lit(middle, pl.Float64)),
        )

    @cached_property
    def now(self) -> datetime | None:
        """The end of the data, or None if it has no times."""
        now: datetime | None = self.summary["now"].item()
        return now

    @property
    def shape(self) -> tuple[int, int]:
        return self.profiles.height, self.catalogue.height

    @property
    def user_ids(self) -> pl.Series:
        return self.profiles["user_id"]

    @property
    def item_ids(self) -> pl.Series:
        return self.catalogue["item_id"]

    def user_numbers(self, ids: pl.Series) -> pl.Series:
        """Each user's number, or null where the id is unknown."""
        return _positions(ids, self.user_ids).alias("user")

    def item_numbers(self, ids: pl.Series) -> pl.Series:
        """Each item's number, or null where the id is unknown."""
        return _positions(ids, self.item_ids).alias("item")

    def numbers_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The `user` and `item` of each row's `user_id` and `item_id`. Null where the id is unknown."""
        return pl.DataFrame([self.user_numbers(rows["user_id"]), self.item_numbers(rows["item_id"])])

    def with_ids(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`user_id` and `item_id` in place of `user` and `item`."""
        ids = self.user_ids.gather(rows["user"]), self.item_ids.gather(rows["item"])
        return rows.select(*ids, pl.exclude("user", "item"))

    @cached_property
    def works(self) -> Indices:
        return self.catalogue["work"].to_numpy()

    @cached_property
    def recommendable(self) -> NDArray[np.bool_]:
        """For each item, whether anyone may be shown it: it is listed, and not hidden, a duplicate or too old."""
        return self.catalogue["recommendable"].to_numpy()

    @cached_property
    def liked(self) -> pl.DataFrame:
        """The `pairs` that are liked and within quota, in the order of the cells of `likes`."""
        return self.pairs.filter("liked", ~OVER_QUOTA)

    @cached_property
    def likes(self) -> Matrix:
        """Users by items: 1 where the user shows interest."""
        return from_cells(self.liked["user"], self.liked["item"], self.shape)

    @cached_property
    def readers(self) -> Matrix:
        """`likes`, as items by users."""
        return transposed(self.likes)

    @cached_property
    def has_history(self) -> NDArray[np.bool_]:
        return lengths(self.likes) > 0

    @cached_property
    def authorship(self) -> pl.DataFrame:
        """Each `user`, and `item` that they wrote."""
        written = self.catalogue.select("author_ids", item="work").explode("author_ids")
        return written.select(self.user_numbers(written["author_ids"]), "item").drop_nulls().unique(maintain_order=True)

    @cached_property
    def excluded(self) -> Matrix:
        """Users by items: not zero where the user has seen the item or wrote it."""
        both = pl.concat([self.pairs.select("user", "item"), self.authorship])
        return from_cells(both["user"], both["item"], self.shape)

    @cached_property
    def available(self) -> NDArray[np.int64]:
        """For each user, how many items that somebody likes could be recommended to them."""
        offered = self.recommendable & (lengths(self.readers) > 0)
        return np.asarray(offered.sum() - self.excluded.sign() @ offered.astype(np.float64), dtype=np.int64)

    def days_ago(self, times: pl.Series) -> NDArray[np.float64]:
        """The age of each time, in days: never below zero, and NaN where there is no time."""
        age = (pl.lit(self.now, TIME) - pl.lit(times)).dt.total_microseconds() / 86_400e6
        return pl.select(age.clip(0)).to_series().to_numpy()


def _complete(table: str, rows: pl.DataFrame | None) -> pl.DataFrame:
    schema = FILTERED[table]
    given = [] if rows is None else [rows.cast({pl.selectors.datetime(): TIME})]
    rows = pl.concat([schema.to_frame(), *given], how="diagonal_relaxed")
    unnamed = pl.when(pl.col("rating").is_null()).then(pl.lit("save")).otherwise(pl.lit("rate"))
    defaults = {"events": [pl.col("event").fill_null(unnamed)], "items": [pl.col("hidden").fill_null(False)]}
    return rows.select(schema.names()).with_columns(defaults.get(table, []))


def _distinct(*columns: pl.Series) -> pl.Series:
    # A lazy query finds distinct values in parallel, which `Series.unique` does not.
    return pl.concat(columns).to_frame("id").lazy().unique().sort("id").collect().to_series()


def _positions(ids: pl.Series, known: pl.Series) -> pl.Series:
    numbers = pl.DataFrame({"id": known, "number": pl.int_range(len(known), dtype=pl.Int32, eager=True)})
    return ids.to_frame("id").join(numbers, on="id", how="left", maintain_order="left")["number"]


def _with_eligibility(
    catalogue: pl.DataFrame, pairs: pl.DataFrame, now: datetime | None, max_age_days: float | None
) -> pl.DataFrame:
    """Adds `appeared`, which is when an item was published or else first read, and `recommendable`."""
    first_read = pairs.remove(OVER_QUOTA).group_by(work="item").agg(appeared=pl.col("first").min())
    dated = catalogue.join(first_read, on="work", how="left", maintain_order="left").with_columns(
        pl.col("hidden").fill_null(False), appeared=pl.coalesce("published", "appeared")
    )
    oldest = now - timedelta(days=max_age_days) if now and max_age_days else None
    too_old = (pl.col("appeared") < pl.lit(oldest, TIME)).fill_null(False)
    return dated.with_columns(recommendable=SHOWABLE & ~too_old)


def _duplicate_records(items: pl.DataFrame) -> pl.DataFrame:
    """Each `item_id` that is tied to others by `canonical_id`, with the `work_id` that stands for them all.

    Ties are followed through chains and cycles. The record that points at no other stands for the work. If there is no
    such record, as when `canonical_id` is a DOI that is no item, the first visible one does.
    """
    ties = items.filter(pl.col("canonical_id") != pl.col("item_id"))
    ids = pl.concat([ties["item_id"], ties["canonical_id"]]).unique().sort()
    ends = (ids.search_sorted(ties["item_id"]).to_numpy(), ids.search_sorted(ties["canonical_id"]).to_numpy())
    graph = sparse.coo_array((np.ones(ties.height), ends), shape=(len(ids), len(ids)))
    _, groups = connected_components(graph, directed=False)

    records = items.select("item_id", "hidden", is_tied=pl.col("item_id").is_in(ties["item_id"].implode()))
    members = pl.DataFrame({"item_id": ids, "group": groups}).join(records, on="item_id", how="left")
    preferred = members.sort("is_tied", "hidden", "item_id", nulls_last=True)
    return preferred.select("item_id", work_id=pl.col("item_id").first().over("group"))
