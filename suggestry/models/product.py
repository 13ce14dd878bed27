"""The base of models that score by one sparse product, as most do."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import strongest_keys, terms, top, totals
from suggestry.core.matrices.rows import Matrix, in_blocks, lengths, row_maxima, scaled, transposed
from suggestry.models.base import Features, Model, Pairs, SettingsT


class ProductModel(Model[SettingsT]):
    """score = query(users) @ index. The shared dimension is made of *keys*: items, words, tags or contexts.

    The key that adds most to a score is its evidence. `prepare` sets `index` and `keys`.
    """

    index: Matrix
    """Keys by items, all positive."""
    keys: pl.DataFrame
    """Each key's `reason` and `evidence`."""

    @abstractmethod
    def query(self, users: Indices) -> Matrix:
        """These users by keys, all positive."""

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        query = self.query(users)
        found = top(query, self._offered, depth, self.snapshot.excluded[users])
        return best_first(users, found, self.keys, self._evidence(query, found))

    def score(self, pairs: Pairs) -> Features:
        return {"score": totals(self.query(pairs.users), self.index, pairs.cells)}

    def capacity(self) -> NDArray[np.int64]:
        """For each user, the length of their longest key's list of items, less the items that they cannot be shown."""

        def longest(users: Indices) -> NDArray[np.int64]:
            query = self.query(users)
            return row_maxima(query, self._items_per_key[query.indices])

        found = np.concatenate(in_blocks(longest, self.snapshot.shape[0]))
        return np.maximum(found - lengths(self.snapshot.excluded), 0)

    def _evidence(self, query: Matrix, found: Matrix) -> Indices:
        """The strongest key of each cell of `found`. It scans the users' keys or the items', whichever are fewer."""
        if self._items_per_key[query.indices].sum() <= self._keys_per_item[found.indices].sum():
            return terms(query, self._offered, found).strongest
        return strongest_keys(query, self._by_item, found)

    @cached_property
    def _offered(self) -> Matrix:
        is_whole = self.index.dtype == np.float32 and self.index.data.all()
        if is_whole and self.snapshot.recommendable[self.index.indices].all():
            return self.index
        return scaled(self.index, columns=self.snapshot.recommendable)

    @cached_property
    def _items_per_key(self) -> NDArray[np.int64]:
        return lengths(self._offered)

    @cached_property
    def _keys_per_item(self) -> NDArray[np.int64]:
        return np.bincount(self._offered.indices, minlength=self.snapshot.shape[1])

    @cached_property
    def _by_item(self) -> Matrix:
        return transposed(self._offered)


def best_first(
    users: Indices, found: Matrix, keys: pl.DataFrame | None = None, key: Indices | None = None
) -> pl.DataFrame:
    """The result of `top` as candidate rows, best first. `key` gives each cell's row of `keys`, for its reason."""
    sizes = lengths(found)
    backwards = (found.indptr[:-1] + found.indptr[1:] - 1).repeat(sizes) - np.arange(found.nnz)
    rows = pl.DataFrame({"user": users.repeat(sizes), "item": found.indices[backwards], "score": found.data[backwards]})
    return rows if keys is None or key is None else rows.hstack(keys[key[backwards]])


def keys_of(reason: str, evidence: pl.Series | None = None) -> pl.DataFrame:
    """A frame of keys with the same reason: one for each value of `evidence`, or a single one without it."""
    evidence = pl.Series([None], dtype=pl.String) if evidence is None else evidence
    return evidence.to_frame("evidence").select(reason=pl.repeat(reason, pl.len()), evidence="evidence")
