"""A sparse EASE."""

import numpy as np
from pydantic import Field
from scipy import sparse

from suggestry.core.arrays import Floats, Indices
from suggestry.core.matrices.products import neighbours, regress_on_neighbours, strongest, top, totals
from suggestry.core.matrices.rows import Matrix, lengths, row_sums, scaled, transposed
from suggestry.core.section import Section
from suggestry.models.base import DEPTH, Features, Learned, Pairs
from suggestry.models.item_vectors import by_readers
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import recent_likes

_STEPS_PER_ITEM, _FIRST_HOP = 60, 200


class EaseSettings(Section):
    neighbours: int = Field(150, ge=1, le=2_000)
    """How many of its nearest items each item is regressed on."""
    penalty: float = Field(3, gt=0)
    """The regression's L2 penalty."""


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
    provides = ("neighbours",)

    def fit(self) -> Learned:
        mutual, closeness = self._regress()
        mutual = mutual + transposed(mutual)
        readers, explained = np.maximum(lengths(self.snapshot.readers), 1), row_sums(mutual)
        # A very popular item is a neighbour of every item, so its row must be truncated.
        mutual = strongest(mutual, 4 * self.settings.neighbours)
        index = scaled(mutual, readers**-0.35, readers**0.3)
        del mutual
        sums = [readers @ index / readers + 0.01, closeness + 0.1, explained + 0.01]
        steps = strongest(scaled(index, 1 / (row_sums(index) + 1e-6)), _STEPS_PER_ITEM)
        # The weights are stored in two parts, so that proposing needs no copy with only the recommendable items.
        recommendable = self.snapshot.recommendable
        index, withheld = scaled(index, columns=recommendable), scaled(index, columns=~recommendable)
        return {"index": index, "withheld": withheld, "steps": steps, "sums": np.array(sums, np.float32)}

    def _regress(self) -> tuple[Matrix, Floats]:
        """Each item's regression weights, and the sum of its similarities to its neighbours."""
        vectors = by_readers(self.snapshot)
        near = neighbours(vectors, self.settings.neighbours)
        return regress_on_neighbours(vectors, near, self.settings.penalty), row_sums(near)

    def prepare(self) -> None:
        self.index, self._steps = self.learned["index"], self.learned["steps"]
        self.keys = keys_of("read_together", self.snapshot.item_ids)
        self._recent_likes = recent_likes(self.snapshot)
        self._item_traits = dict(zip(("inflow", "closeness", "explained"), np.log(self.learned["sums"]), strict=True))

    def query(self, users: Indices) -> Matrix:
        return self.snapshot.likes[users]

    def neighbours(self) -> Matrix:
        return strongest(self._offered, DEPTH)

    def score(self, pairs: Pairs) -> Features:
        history = self.query(pairs.users)
        each, first_hop = sparse.eye_array(len(pairs.users), format="csr"), top(history, self.index, _FIRST_HOP)
        if (withheld := self.learned["withheld"]).nnz:  # An item that cannot be recommended still leads to others.
            first_hop = top(each, first_hop + top(history, withheld, _FIRST_HOP), _FIRST_HOP)
        unread = top(each, first_hop, 50, history)
        products = {
            "score": (history, self.index),
            "second_hop": (unread, self.index),
            "walk": (first_hop, self._steps),
        }
        if self._recent_likes is not None:
            products["lately"] = (self._recent_likes[pairs.users], self.index)
        return {name: totals(left, right, pairs.cells) for name, (left, right) in products.items()}

    def traits(self, pairs: Pairs) -> Features:
        return {name: values[pairs.item] for name, values in self._item_traits.items()}
