"""The site as models see it: users and items as numbers, and who has read what as sparse matrices."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from suggestry.data.filters import FILTERED
from suggestry.data.history import end_of_data, summarise_pairs
from suggestry.data.works import duplicate_records

ANYONE = ""
"""The id, which no real user can have, of the visitor about whom nothing is known."""

Indices = NDArray[np.int32]
Matrix: TypeAlias = sparse.csr_array


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The filtered tables, and what follows from them, each worked out on first use.

    A user's or an item's number is its position in `user_ids` or `item_ids`. Both are sorted, so breaking a tie by
    number breaks it by id.
    """

    events: pl.DataFrame = field(default_factory=FILTERED["events"].to_frame)
    items: pl.DataFrame = field(default_factory=FILTERED["items"].to_frame)
    users: pl.DataFrame = field(default_factory=FILTERED["users"].to_frame)
    follows: pl.DataFrame = field(default_factory=FILTERED["follows"].to_frame)
    rating_scale: tuple[float, float] | None = None

    @classmethod
    def of(cls, **tables: pl.DataFrame) -> Self:
        """A snapshot of frames that may lack optional columns. Events with no kind are saves.

        >>> Snapshot.of(events=pl.DataFrame({"user_id": ["ada"], "item_id": ["x"]})).likes.nnz
        1
        """
        defaults = {"events": [pl.col("event").fill_null("save")], "items": [pl.col("hidden").fill_null(False)]}
        complete = {
            name: pl.concat([FILTERED[name].to_frame(), rows], how="diagonal_relaxed")
            .select(FILTERED[name].names())
            .with_columns(defaults.get(name, []))
            for name, rows in tables.items()
        }
        return cls(**complete, rating_scale=None)

    @cached_property
    def user_ids(self) -> pl.Series:
        """Everyone in any table, after `ANYONE`."""
        everyone = [self.events["user_id"], self.users["user_id"], self.follows["user_id"], self.follows["followed_id"]]
        return pl.concat([pl.Series("user_id", [ANYONE]), *(ids.unique() for ids in everyone)]).unique().sort()

    @cached_property
    def item_ids(self) -> pl.Series:
        """Every known item: those in the items table and those in events."""
        return pl.concat([self.items["item_id"], self.events["item_id"].unique()]).unique().sort()

    def user_numbers(self, ids: pl.Series) -> pl.Series:
        """Null where the id is unknown."""
        return _positions(ids, self.user_ids).alias("user")

    def item_numbers(self, ids: pl.Series) -> pl.Series:
        """Null where the id is unknown."""
        return _positions(ids, self.item_ids).alias("item")

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        """The items table with a row for every item number."""
        known = self.item_ids.to_frame().join(self.items, on="item_id", how="left", maintain_order="left")
        return known.with_columns(pl.col("hidden").fill_null(False))

    @cached_property
    def profiles(self) -> pl.DataFrame:
        """The users table with a row for every user number."""
        return self.user_ids.to_frame().join(self.users, on="user_id", how="left", maintain_order="left")

    @cached_property
    def works(self) -> Indices:
        """For each item, the record that stands for its work: itself, unless it is a duplicate."""
        duplicates = duplicate_records(self.items)
        stand_ins = self.item_ids.replace(duplicates["item_id"], duplicates["work_id"])
        return self.item_numbers(stand_ins).to_numpy()

    @cached_property
    def recommendable(self) -> NDArray[np.bool_]:
        """For each item, whether it may be shown to anyone: it is neither hidden nor a duplicate."""
        return np.asarray((self.works == np.arange(len(self.works))) & ~self.catalogue["hidden"].to_numpy())

    @cached_property
    def log(self) -> pl.DataFrame:
        """Each event once, as `user`, `item`, `event`, `timestamp` and `rating`. The item is the work's record."""
        events = self.events
        if events["event_id"].count():  # A retry may have been stamped with a later day.
            named = pl.col("event_id").is_not_null()
            first = events.filter(named).sort("timestamp", *events.columns, nulls_last=True)
            events = pl.concat([events.filter(~named), first.unique("event_id", keep="first")])
        item = pl.Series("item", self.works[self.item_numbers(events["item_id"]).to_numpy()])
        return events.select(self.user_numbers(events["user_id"]), item, "event", "timestamp", "rating")

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """Each `user` and `item` that they have seen, in that order, with `liked` and the latest `timestamp`."""
        return summarise_pairs(self.log, self.rating_scale)

    @cached_property
    def now(self) -> datetime | None:
        """The end of the data, or None if it has no times."""
        return end_of_data(self.log)

    @cached_property
    def likes(self) -> Matrix:
        """Users by items: 1 where the user shows interest."""
        return self.matrix(self.pairs.filter("liked"))

    @cached_property
    def excluded(self) -> Matrix:
        """Users by items: 1 where the user has seen the item or wrote it."""
        credits_ = self.catalogue.select("author_ids", item=pl.Series(self.works)).explode("author_ids")
        own = credits_.select(self.user_numbers(credits_["author_ids"]), "item").drop_nulls()
        return self.matrix(pl.concat([self.pairs.select("user", "item"), own]).unique())

    @cached_property
    def available(self) -> NDArray[np.int64]:
        """For each user, how many items that somebody likes could be recommended to them."""
        offered = self.recommendable & (self.likes.sum(axis=0) > 0)
        return np.asarray(offered.sum() - self.excluded @ offered.astype(np.float64), dtype=np.int64)

    def matrix(self, pairs: pl.DataFrame, values: NDArray[np.float32] | None = None) -> Matrix:
        """Users by items, from distinct `user` and `item` numbers."""
        values = np.ones(pairs.height, np.float32) if values is None else values
        cells = (pairs["user"].to_numpy(), pairs["item"].to_numpy())
        return sparse.csr_array((values, cells), shape=(len(self.user_ids), len(self.item_ids)))


def _positions(ids: pl.Series, known: pl.Series) -> pl.Series:
    numbers = pl.DataFrame({"id": known, "number": pl.int_range(len(known), dtype=pl.Int32, eager=True)})
    return ids.to_frame("id").join(numbers, on="id", how="left", maintain_order="left")["number"]
