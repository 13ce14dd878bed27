"""What is read most, by context."""

import numpy as np
import polars as pl
from pydantic import Field
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import POSTINGS, strongest, top
from suggestry.core.matrices.rows import Matrix, lengths, row_maxima, row_of_each_cell, row_sums, scaled, transposed
from suggestry.core.section import Section
from suggestry.models.base import Features, Pairs
from suggestry.models.facets import incidence
from suggestry.models.product import ProductModel, keys_of
from suggestry.models.recency import chart_votes

_WHOLE_SITE = 0.1
"""The weight of the site-wide chart. A user's discipline weighs 1, and so do their usual categories together."""
_CATEGORIES = 3


class PopularSettings(Section):
    half_life_days: float = Field(10, gt=0)
    """The age at which a read counts half."""


class Popular(ProductModel[PopularSettings]):
    """The most read items in the user's discipline, in their usual categories, and on the whole site.

    An item's score in a chart is its count of readers, decayed by the half-life, divided by the top item's. Reading
    with no time counts in full.

    >>> from suggestry.data.snapshot import Snapshot
    >>> events = pl.DataFrame({"user_id": ["ada", "bo", "bo"], "item_id": ["y", "x", "y"]})
    >>> Popular(Snapshot.of(events=events)).recommend().filter(user_id="")["item_id"].to_list()
    ['y', 'x']
    """

    Settings = PopularSettings
    personal = False
    proposals = 40
    weight = 0.3
    provides = ("charts", "readers")

    def prepare(self) -> None:
        snapshot = self.snapshot
        reading = scaled(chart_votes(snapshot, self.settings.half_life_days, undated=1), columns=snapshot.recommendable)
        self._disciplines, disciplines = incidence(snapshot.profiles["discipline"])
        self._categories, categories = incidence(snapshot.catalogue["categories"])
        overall = reading.sum(axis=0)
        charts = [
            sparse.csr_array([overall]),
            transposed(self._disciplines) @ reading,
            scaled(transposed(self._categories), columns=overall),
        ]
        charts = strongest(sparse.vstack(charts, "csr"), POSTINGS)
        self.index = scaled(charts, 1 / np.maximum(row_maxima(charts, charts.data), 1e-12))
        self.keys = pl.concat([keys_of("popular"), keys_of("discipline", disciplines), keys_of("category", categories)])

        readers, activity = (np.maximum(lengths(matrix), 1) for matrix in (snapshot.readers, snapshot.likes))
        self._readers = np.log1p(lengths(snapshot.readers))
        self._readers_activity = snapshot.readers @ np.log(activity) / readers
        self._mainstream = snapshot.likes @ np.log(readers) / activity

    def query(self, users: Indices) -> Matrix:
        usual = top(self.snapshot.likes[users], self._categories, _CATEGORIES)
        everyone = sparse.csr_array(np.full((len(users), 1), _WHOLE_SITE, np.float32))
        return sparse.hstack(
            [everyone, self._disciplines[users], scaled(usual, 1 / np.maximum(row_sums(usual), 1))], "csr"
        )

    def charts(self) -> pl.DataFrame:
        """`popular` for the whole site, and each `popular:<discipline>` in lower case."""
        rows = self.index[: 1 + self._disciplines.shape[1]]
        cells = pl.DataFrame({"key": row_of_each_cell(rows), "item": rows.indices, "score": rows.data})
        ordered = cells.sort("key", "score", "item", descending=[False, True, False])
        name = pl.concat_str(pl.lit("popular"), pl.col("evidence").str.to_lowercase(), separator=":", ignore_nulls=True)
        return ordered.hstack(self.keys[ordered["key"]]).with_columns(chart=name)

    def traits(self, pairs: Pairs) -> Features:
        return {
            "readers": self._readers[pairs.item],
            "readers_activity": self._readers_activity[pairs.item],
            "mainstream": self._mainstream[pairs.user],
        }
