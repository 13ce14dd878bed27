"""User-based collaborative filtering."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from suggestry.data.snapshot import Indices, Matrix
from suggestry.models.base import Model
from suggestry.models.kernels import Rows, rows_of, two_hops
from suggestry.models.reasons import READ_TOGETHER
from suggestry.section import Section


class UserCFSettings(Section):
    neighbours: int = Field(100, ge=1, le=10_000)
    max_readers: int = Field(2_000, ge=1)
    """How many of an item's readers can be found through it. This keeps the time linear in the number of users."""


class UserCF(Model[UserCFSettings]):
    """What the most similar readers like, as in Mendeley Suggest.

    score(u, i) = the sum of cos(u, v) over u's neighbours v who like i, where an item weighs ln(1 + users / readers).

    Users with identical libraries are one neighbour with all of their votes. Otherwise the nearest neighbours of
    someone who has read only the day's top story would be others who have too, and who have nothing to add.

    >>> from suggestry.data.snapshot import Snapshot
    >>> events = pl.DataFrame({"user_id": ["ada", "bo", "bo"], "item_id": ["x", "x", "y"]})
    >>> UserCF(Snapshot.of(events=events)).recommend().select("user_id", "item_id", "evidence").rows()
    [('ada', 'y', 'x')]
    """

    Settings = UserCFSettings

    def fit(self) -> None:
        likes = self.snapshot.likes
        rarity = np.log1p(np.count_nonzero(np.diff(likes.indptr)) / np.maximum(likes.sum(axis=0), 1))
        tastes = _unit_rows(likes, rarity)
        # Equal rows, and in practice no others, have equal sums of fixed random numbers. Sorting by the fraction
        # of that sum shuffles the libraries, so the first readers of an item are a fair sample.
        signatures = likes @ np.random.default_rng(0).random(likes.shape[1]) % 1
        _, owners, library_of, copies = np.unique(
            signatures, return_index=True, return_inverse=True, return_counts=True
        )
        votes = sparse.csr_array(likes[owners] * copies[:, None] * self.snapshot.recommendable)
        votes.eliminate_zeros()

        self._tastes = _rarest_last(tastes)
        self._readers = rows_of(_first_in_each_row(tastes[owners].T.tocsr(), self.settings.max_readers))
        self._votes = rows_of(votes)
        self._library_of = library_of.astype(np.int32)
        self._excluded = rows_of(self.snapshot.excluded)

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        hops = (self._tastes, self._readers, self._votes)
        user, item, score, via = two_hops(
            users, *hops, self._library_of, self._excluded, self.settings.neighbours, depth
        )
        found = pl.DataFrame({"user": user, "item": item, "score": score})
        return found.with_columns(reason=pl.lit(READ_TOGETHER), evidence=self.snapshot.item_ids.gather(via))

    def capacity(self) -> NDArray[np.int64]:
        """How much more the best-read of a user's co-readers has read than the user."""
        largest = _row_maxima(self._tastes, _row_maxima(self._readers, np.diff(self._votes.starts)))
        return np.maximum(largest - np.diff(self._excluded.starts), 0)


def _unit_rows(matrix: Matrix, column_weights: NDArray[np.float64]) -> Matrix:
    lengths = np.repeat(np.sqrt(matrix @ column_weights**2), np.diff(matrix.indptr))
    values = (column_weights[matrix.indices] / lengths).astype(np.float32)
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def _rarest_last(tastes: Matrix) -> Rows:
    """Order each row so that the evidence is the rarest item that a user shares with a neighbour."""
    by_readers = np.argsort(-np.bincount(tastes.indices, minlength=tastes.shape[1]), kind="stable")
    reordered = tastes[:, by_readers]
    reordered.sort_indices()
    return rows_of(reordered)._replace(columns=by_readers[reordered.indices].astype(np.uint32))


def _first_in_each_row(matrix: Matrix, count: int) -> Matrix:
    lengths = np.diff(matrix.indptr)
    kept = np.arange(matrix.nnz) - np.repeat(matrix.indptr[:-1], lengths) < count
    starts = np.append(0, np.minimum(lengths, count).cumsum())
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def _row_maxima(rows: Rows, column_values: NDArray[np.int64]) -> NDArray[np.int64]:
    maxima = np.zeros(len(rows.starts) - 1, np.int64)
    np.maximum.at(maxima, np.repeat(np.arange(len(maxima)), np.diff(rows.starts)), column_values[rows.columns])
    return maxima
