"""Models that give everyone the same list, less what they have seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import POSTINGS, strongest
from suggestry.core.matrices.rows import Matrix
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import SettingsT
from suggestry.models.product import ProductModel
from suggestry.models.recency import lacks_times


class Chart(ProductModel[SettingsT]):
    personal = False

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        return lacks_times(snapshot)

    def query(self, users: Indices) -> Matrix:
        return sparse.csr_array(np.ones((len(users), 1), np.float32))

    def chart_of(self, scores: NDArray[Any]) -> Matrix:
        """A one-row `index` that holds the recommendable items with the highest scores."""
        return strongest(
            sparse.csr_array([np.maximum(scores, 0) * self.snapshot.recommendable], dtype=np.float32), POSTINGS
        )
