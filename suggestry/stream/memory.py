"""The ratings that a model has learnt from, at 36 bytes each, and the numbers of their users and items."""

from itertools import filterfalse, repeat

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices, with_room
from suggestry.stream.rows import EXPIRES, MOMENT, distinct

_RATING = np.dtype(
    [("user", "i4"), ("item", "i4"), ("previous", "i4"), ("rating", "f8"), (MOMENT, "f8"), (EXPIRES, "f8")]
)
"""`previous` is the row of the same user's preceding rating, which links their ratings into a list. Row 0 ends it."""


class IdNumbers:
    """A numbering of ids from 1, in order of arrival."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._texts = pl.Series([None], dtype=pl.String)

    def __len__(self) -> int:
        return len(self.numbers)

    def number(self, ids: pl.Series, *, admit: bool = False) -> Indices:
        """The number of each id. An unknown one gets 0, or a new number with `admit`."""
        texts, codes = distinct(ids)
        if admit and (new := list(filterfalse(self.numbers.__contains__, texts))):
            self.numbers.update(zip(new, range(len(self) + 1, len(self) + len(new) + 1), strict=True))
            self._texts = self._texts.clone().append(pl.Series(new))
            if self._texts.n_chunks() > 8:
                self._texts = self._texts.rechunk()
        numbers = np.fromiter(map(self.numbers.get, texts, repeat(0)), np.int32, len(texts))
        return numbers.take(codes)

    def texts(self, numbers: Indices) -> pl.Series:
        return self._texts.gather(numbers)


class RatingStore:
    def __init__(self) -> None:
        self.users, self.items = IdNumbers(), IdNumbers()
        self.first_expiry = np.inf
        self._count, self._ratings, self._latest = 0, np.zeros(1, _RATING), np.zeros(1, np.int32)

    def __len__(self) -> int:
        return self._count

    def add(self, users: Indices, items: Indices, ratings: Floats, moments: Floats, expiries: Floats) -> None:
        first, self._count = self._count + 1, self._count + len(users)
        self._ratings = with_room(self._ratings, self._count + 1)
        self._latest = with_room(self._latest, len(self.users) + 1)
        _store(self._ratings, self._latest, first, users, items, ratings, moments, expiries)
        self.first_expiry = expiries.min(initial=self.first_expiry)

    def unrated_by(self, user_id: str) -> Indices:
        """The known items that the user has not rated. O(items)."""
        latest = self._latest[self.users.numbers.get(user_id, 0)]
        return _unrated(self._ratings, int(latest), len(self.items))

    def frame(self) -> pl.DataFrame:
        """A copy of the ratings, in the order in which they were learnt."""
        held = self._ratings[1 : self._count + 1]
        ids = {"user_id": self.users.texts(held["user"].copy()), "item_id": self.items.texts(held["item"].copy())}
        return pl.DataFrame(ids | {name: held[name].copy() for name in ("rating", MOMENT, EXPIRES)})


@njit(cache=True, nogil=True)
def _store(
    held: NDArray[np.void],
    latest: Indices,
    first: int,
    users: Indices,
    items: Indices,
    ratings: Floats,
    moments: Floats,
    expiries: Floats,
) -> None:
    for step, user in enumerate(users):
        row = held[first + step]
        row["user"], row["item"], row["previous"], row["rating"] = user, items[step], latest[user], ratings[step]
        row["_moment"], row["_expires"] = moments[step], expiries[step]
        latest[user] = first + step


@njit(cache=True, nogil=True)
def _unrated(held: NDArray[np.void], row: int, items: int) -> Indices:
    is_rated = np.zeros(items + 1, np.bool_)
    while row:
        is_rated[held[row]["item"]], row = True, held[row]["previous"]
    unrated, count = np.empty(items, np.int32), 0
    for item in range(1, items + 1):
        if not is_rated[item]:
            unrated[count], count = item, count + 1
    return unrated[:count]
