"""A sparse EASE."""

import numpy as np
from pydantic import Field

from suggestry.matrices.products import neighbours, regress_on_neighbours, strongest, terms, top
from suggestry.matrices.rows import Indices, Matrix, from_cells, lengths, row_sums, scaled, transposed
from suggestry.models.base import Features, Learned, Pairs
from suggestry.models.item_vectors import by_readers
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import faded_likes, lacks_times
from suggestry.section import Section


class EaseSettings(Section):
    neighbours: int = Field(150, ge=1, le=2_000)
    penalty: float = Field(3, gt=0)


class Ease(ProductModel[EaseSettings]):
    """What the user's items predict, with the weights of a regression of each item's readers on other items'.

    EASE (Steck, 2019) regresses on all items, which takes items² memory. Here each item has only its nearest
    neighbours and no negative weight: score(u, j) = the sum over u's items i of (w_ij + w_ji) · n_j^0.3 / n_i^0.35,
    where n counts readers.

    >>> import polars as pl
    >>> from suggestry.data.snapshot import Snapshot
    >>> events = pl.DataFrame({"user_id": ["ada", "bo", "bo"], "item_id": ["x", "x", "y"]})
    >>> Ease(Snapshot.of(events=events)).recommend().select("user_id", "item_id", "evidence").rows()
    [('ada', 'y', 'x')]
    """

    Settings = EaseSettings
    proposals = 100

    def fit(self) -> Learned:
        vectors = by_readers(self.snapshot)
        near = neighbours(vectors, self.settings.neighbours)
        weights = regress_on_neighbours(vectors, near, self.settings.penalty)
        items = np.arange(near.shape[0])
        return {"weights": weights, "closeness": from_cells(items, items, near.shape, row_sums(near))}

    def prepare(self) -> None:
        readers, weights = np.maximum(lengths(self.snapshot.readers), 1), self.learned["weights"]
        mutual = weights + transposed(weights)
        # An item that everyone reads is everything's neighbour, so its row has to be cut short.
        self.index = scaled(strongest(mutual, 4 * self.settings.neighbours), readers**-0.35, readers**0.3)
        self.keys = keys_of("read_together", self.snapshot.item_ids)
        self._steps = strongest(scaled(self.index, 1 / (row_sums(self.index) + 1e-6)), 100)
        self._recent_likes = None if lacks_times(self.snapshot) else faded_likes(self.snapshot, 14, by="last")
        self._item_traits = {
            "inflow": np.log(readers @ self.index / readers + 0.01),
            "closeness": np.log(self.learned["closeness"].diagonal() + 0.1),
            "explained": np.log(row_sums(mutual) + 0.01),
        }

    def query(self, users: Indices) -> Matrix:
        return self.snapshot.likes[users]

    def score(self, pairs: Pairs) -> Features:
        history = self.query(pairs.users)
        products = {
            "score": (history, self.index),
            "second_hop": (top(history, self.index, 50, history), self.index),
            "walk": (top(history, self.index, 200), self._steps),
        }
        if self._recent_likes is not None:
            products["lately"] = (self._recent_likes[pairs.users], self.index)
        return {name: terms(left, right, pairs.cells).total for name, (left, right) in products.items()}

    def traits(self, pairs: Pairs) -> Features:
        return {name: values[pairs.item] for name, values in self._item_traits.items()}
