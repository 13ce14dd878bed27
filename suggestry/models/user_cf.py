"""User-based collaborative filtering."""

from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.memos import once_per_block
from suggestry.core.matrices.products import terms, top_and_sources, totals
from suggestry.core.matrices.rows import (
    Matrix,
    first_in_rows,
    from_cells,
    lengths,
    row_maxima,
    scaled,
    transposed,
    unit_rows,
)
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Features, Model, Pairs
from suggestry.models.product import best_first, keys_of
from suggestry.models.recency import faded_likes, lacks_times


class UserCFSettings(Section):
    neighbours: int = Field(100, ge=1, le=10_000)
    """How many similar readers a user's candidates come from."""
    max_readers: int = Field(2_000, ge=1)
    """The most readers of one item that are considered as neighbours.

    This keeps the time linear in the number of users.
    """


class UserCF(Model[UserCFSettings]):
    """What the most similar readers like, as in Mendeley Suggest.

    score(u, i) = the sum of cos(u, v)² over u's neighbours v who like i, where an item weighs readers ^ -1/4.

    Users with identical libraries are one neighbour with all of their votes. Otherwise the nearest neighbours of
    someone who has read only the day's top story would be others who have too, and who have nothing to add.

    >>> events = pl.DataFrame({"user_id": ["ada", "bo", "bo"], "item_id": ["x", "x", "y"]})
    >>> UserCF(Snapshot.of(events=events)).recommend().select("user_id", "item_id", "evidence").rows()
    [('ada', 'y', 'x')]
    """

    Settings = UserCFSettings
    proposals = 60

    def prepare(self) -> None:
        likes, readers = self.snapshot.likes, lengths(self.snapshot.readers)
        # Find identical libraries by a signature, the sum of a fixed random number for each item. Sorting by its
        # fractional part also shuffles the libraries, so an item's first readers are a fair sample.
        signatures = likes @ np.random.default_rng(0).random(likes.shape[1]) % 1
        _, owners, library_of, copies = np.unique(
            signatures, return_index=True, return_inverse=True, return_counts=True
        )
        self._library = from_cells(np.arange(len(library_of)), library_of, (len(library_of), len(owners)))
        self._votes = scaled(likes[owners], copies, self.snapshot.recommendable)

        # Items are ordered with the rarest last, so the evidence is the rarest item that a user shares with a
        # neighbour.
        self._by_readers = np.argsort(-readers, kind="stable")
        self._tastes = tastes_of(self.snapshot)[:, self._by_readers]
        self._tastes.sort_indices()
        self._readers = first_in_rows(transposed(self._tastes[owners]), self.settings.max_readers)
        self._keys = keys_of("read_together", self.snapshot.item_ids)

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        neighbours, shared = self._neighbours(users)
        found, voter = top_and_sources(neighbours, self._votes, depth, self.snapshot.excluded[users])
        return best_first(users, found, self._keys, shared[voter])

    def score(self, pairs: Pairs) -> Features:
        neighbours, _ = self._neighbours(pairs.users)
        votes = terms(neighbours, self._votes, pairs.cells)
        scores = {"score": votes.total, "nearest_voter": votes.largest, "voters": votes.number}
        if not lacks_times(self.snapshot):
            scores["lately"] = totals(neighbours.sqrt(), self._fresh_votes, pairs.cells)
        return scores

    def traits(self, pairs: Pairs) -> Features:
        return {"activity": np.log1p(lengths(self.snapshot.likes[pairs.users]), dtype=np.float32)[pairs.row]}

    def capacity(self) -> NDArray[np.int64]:
        """For each user, how many more items than them their most active possible neighbour has read."""
        per_item = row_maxima(self._readers, lengths(self._votes)[self._readers.indices])
        largest = row_maxima(self._tastes, per_item[self._tastes.indices])
        return np.asarray(np.maximum(largest - lengths(self.snapshot.excluded), 0))

    @once_per_block
    def _neighbours(self, users: Indices) -> tuple[Matrix, Indices]:
        """Each user's nearest other libraries, nearest last, and for each an item that they share."""
        tastes = self._tastes[users]
        near, cell = top_and_sources(tastes, self._readers, self.settings.neighbours, self._library[users])
        squared = sparse.csr_array((near.data**2, near.indices, near.indptr), near.shape)
        return squared, self._by_readers[tastes.indices[cell]]

    @cached_property
    def _fresh_votes(self) -> Matrix:
        return transposed(self._library) @ faded_likes(self.snapshot, 3)


def tastes_of(snapshot: Snapshot) -> Matrix:
    """Users by items, as unit rows in which an item weighs readers ^ -1/4."""
    return unit_rows(scaled(snapshot.likes, columns=np.maximum(lengths(snapshot.readers), 1) ** -0.25))
