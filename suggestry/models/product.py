"""Most models are one sparse product."""

from abc import abstractmethod
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.matrices.products import terms, top
from suggestry.matrices.rows import Indices, Matrix, in_blocks, lengths, row_maxima, row_of_each_cell, scaled
from suggestry.models.base import Features, Model, Pairs, SettingsT


class ProductModel(Model[SettingsT]):
    """score = query(users) @ index, where the middle is made of *keys*: items, words, tags or contexts.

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
        return best_first(users, found, self.keys[terms(query, self._offered, found).strongest])

    def score(self, pairs: Pairs) -> Features:
        return {"score": terms(self.query(pairs.users), self.index, pairs.cells).total}

    def capacity(self) -> NDArray[np.int64]:
        """What the user's longest key alone would give them."""
        per_key = lengths(self._offered)

        def longest(users: Indices) -> NDArray[np.int64]:
            query = self.query(users)
            return row_maxima(query, per_key[query.indices])

        found = np.concatenate(in_blocks(longest, self.snapshot.shape[0]))
        return np.maximum(found - lengths(self.snapshot.excluded), 0)

    @cached_property
    def _offered(self) -> Matrix:
        return scaled(self.index, columns=self.snapshot.recommendable)


def best_first(users: Indices, found: Matrix, why: pl.DataFrame) -> pl.DataFrame:
    """What `top` found for these users, as candidates. `why` has a row for each of its cells."""
    row = row_of_each_cell(found)
    backwards: Indices = found.indptr[row] + found.indptr[row + 1] - 1 - np.arange(found.nnz)
    return pl.DataFrame({"user": users[row], "item": found.indices, "score": found.data}).hstack(why)[backwards]


def keys_of(reason: str, evidence: pl.Series | None = None) -> pl.DataFrame:
    """Keys that share a reason: one for each piece of evidence, or else just one."""
    evidence = pl.Series([None], dtype=pl.String) if evidence is None else evidence
    return evidence.to_frame("evidence").select(reason=pl.repeat(reason, pl.len()), evidence="evidence")
