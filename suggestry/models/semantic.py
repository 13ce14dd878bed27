"""Semantic similarity, from embeddings."""

from hashlib import sha256

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.products import terms
from suggestry.core.matrices.rows import Matrix, with_values
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Features, Learned, Pairs
from suggestry.models.product import ProductModel, keys_of
from suggestry.search.vectors import POWER, nearest_vectors, whitened_vectors

_NEIGHBOURS = 200
_latest: dict[bytes, Matrix] = {}
"""The latest neighbour search, keyed by a hash of its vectors. Consecutive cuts often have the same vectors."""


class Semantic(ProductModel[Section]):
    """Items that mean much the same as those that the user reads, whatever their words or language.

    score(u, j) = the sum of cos(i, j)² over u's items i that have j among their nearest, by their embeddings.

    >>> import polars as pl
    >>> items = pl.DataFrame({"item_id": ["bees", "Bienen", "tax"], "embedding": [[9, 1], [9, 2], [0, 9]]})
    >>> events = pl.DataFrame({"user_id": ["ada"], "item_id": ["bees"]})
    >>> Semantic(Snapshot.of(items=items, events=events)).recommend().select("item_id", "evidence").rows()
    [('Bienen', 'bees')]
    """

    proposals = 20
    uses_embeddings = True

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        return super().lacks(snapshot) if snapshot.catalogue["embedding"].list.len().sum() else "embeddings"

    def fit(self) -> Learned:
        near = _nearest(whitened_vectors(self.snapshot.catalogue)[0])
        return {"weights": with_values(near, near.data**POWER)}

    def prepare(self) -> None:
        self.index, self.keys = self.learned["weights"], keys_of("similar", self.snapshot.item_ids)

    def query(self, users: Indices) -> Matrix:
        return self.snapshot.likes[users]

    def score(self, pairs: Pairs) -> Features:
        found = terms(self.query(pairs.users), self.index, pairs.cells)
        return {"score": found.total, "nearest": found.largest}


def _nearest(vectors: Scores) -> Matrix:
    if (near := _latest.get(key := sha256(b"%d " % len(vectors) + vectors.tobytes()).digest())) is None:
        _latest.clear()
        near = _latest[key] = nearest_vectors(vectors, _NEIGHBOURS)
    return near
