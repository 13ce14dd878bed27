"""Item-to-item lists."""

from pydantic import Field

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import terms
from suggestry.core.matrices.rows import Matrix, scaled
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Features, Learned, Pairs
from suggestry.models.facets import lacks_content
from suggestry.models.item_vectors import nearest_by_readers_and_words
from suggestry.models.product import ProductModel, keys_of


class SimilarItemsSettings(Section):
    neighbours: int = Field(100, ge=1, le=2_000)
    """How many similar items are kept for each item."""


class SimilarItems(ProductModel[SimilarItemsSettings]):
    """Each item's nearest items, by the cosine of their readers and words. A release carries these lists.

    For a user, score(u, j) = the sum of cos(i, j) over u's items i that have j among their nearest.
    """

    Settings = SimilarItemsSettings
    proposals = 20
    provides = ("neighbours",)

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        """Readers or words will do, so a site has these lists before its first event."""
        return lacks_content(snapshot) and super().lacks(snapshot)

    def fit(self) -> Learned:
        near = nearest_by_readers_and_words(self.snapshot, self.settings.neighbours)
        return {"neighbours": scaled(near, columns=self.snapshot.recommendable)}

    def prepare(self) -> None:
        self.index, self.keys = self.learned["neighbours"], keys_of("similar", self.snapshot.item_ids)

    def query(self, users: Indices) -> Matrix:
        return self.snapshot.likes[users]

    def neighbours(self) -> Matrix:
        return self.index

    def score(self, pairs: Pairs) -> Features:
        found = terms(self.query(pairs.users), self.index, pairs.cells)
        return {"score": found.total, "nearest": found.largest, "links": found.number}
