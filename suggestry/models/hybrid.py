"""A sparse EASE over readers and words together."""

from pydantic import Field

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import regress_on_neighbours, strongest
from suggestry.core.matrices.rows import Matrix, scaled, transposed
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Learned
from suggestry.models.facets import lacks_content
from suggestry.models.item_vectors import by_readers_and_words, nearest_by_readers_and_words
from suggestry.models.product import ProductModel, keys_of


class HybridSettings(Section):
    neighbours: int = Field(100, ge=1, le=2_000)
    """How many of its nearest items each item is regressed on."""
    penalty: float = Field(1.5, gt=0)
    """The regression's L2 penalty."""


class Hybrid(ProductModel[HybridSettings]):
    """As `ease`, where an item is both its readers and its words. With few readers, its words count for more."""

    Settings = HybridSettings

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        return super().lacks(snapshot) or lacks_content(snapshot)

    def fit(self) -> Learned:
        vectors = by_readers_and_words(self.snapshot)
        near = nearest_by_readers_and_words(self.snapshot, self.settings.neighbours)
        weights = regress_on_neighbours(vectors, near, self.settings.penalty)
        index = strongest(weights + transposed(weights), 4 * self.settings.neighbours)
        return {"index": scaled(index, columns=self.snapshot.recommendable)}

    def prepare(self) -> None:
        self.index, self.keys = self.learned["index"], keys_of("similar", self.snapshot.item_ids)

    def query(self, users: Indices) -> Matrix:
        return self.snapshot.likes[users]
