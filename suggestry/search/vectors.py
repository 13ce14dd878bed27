"""Embeddings as whitened unit vectors, and their nearest neighbours."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Scores
from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.rows import Matrix, from_cells

LEAST_LIKENESS = 0.2
"""The lowest cosine at which two texts count as similar."""
POWER = 2
"""Cosines are raised to this before they are summed, so that one near item counts for more than many far ones."""
_PRIOR_ITEMS = 50
"""Shrinkage, as a number of items. The mean and covariance of a catalogue about this small are mostly noise."""
_RIDGE = 0.3
"""The share of the mean variance that is added to every direction's, so that whitening does not amplify noise."""
_CELL, _CELLS_SEARCHED = 512, 64


class Whitening(NamedTuple):
    """A transform that subtracts the mean of a site's embeddings, and damps the directions of highest variance.

    It does for embeddings what IDF does for words, and makes cosines comparable between embedding models.
    """

    centre: Scores
    matrix: Scores

    def apply(self, embeddings: Scores) -> Scores:
        """Rows of embeddings as unit vectors. A row of zeros stays so."""
        return _unit((_unit(embeddings) - self.centre) @ self.matrix * embeddings.any(axis=1, keepdims=True))


def whitened_vectors(items: pl.DataFrame) -> tuple[Scores, Whitening]:
    """Each item's whitened `embedding`, or zeros if it has none, and the fitted transform for use on new texts."""
    embeddings = _as_matrix(items)
    present = _unit(embeddings[embeddings.any(axis=1)])
    count, size = present.shape
    centre = (present.sum(axis=0, dtype=np.float64) / (count + _PRIOR_ITEMS)).astype(np.float32)
    present -= centre
    variances, directions = np.linalg.eigh((present.T @ present).astype(np.float64))
    ridge = variances.sum() / max(size, 1) * (_RIDGE + (size + _PRIOR_ITEMS) / max(count, 1)) + 1e-9
    whitening = Whitening(centre, (directions * (variances + ridge) ** -0.25 @ directions.T).astype(np.float32))
    return whitening.apply(embeddings), whitening


def _as_matrix(items: pl.DataFrame) -> Scores:
    sizes = items["embedding"].list.len().fill_null(0)
    kinds = items.select("item_id", size=sizes).filter(pl.col("size") > 0).unique("size", keep="first").sort("size")
    if kinds.height > 1:
        found = " and ".join(f"{item_id!r} has {size}" for item_id, size in kinds.head(2).rows())
        raise SuggestryError(f"Every item's embedding must have the same number of values, but {found}.")
    matrix = np.zeros((items.height, int(kinds["size"].sum())), np.float32)
    if kinds.height:
        matrix[(sizes > 0).to_numpy()] = items["embedding"].filter(sizes > 0).list.to_array(matrix.shape[1]).to_numpy()
    return matrix


def nearest_vectors(vectors: Scores, count: int) -> Matrix:
    """For each row, the cosines of its `count` nearest other rows, where they reach `LEAST_LIKENESS`.

    The rows are split into cells, and each looks only in the cells nearest to its own. That is exact up to 32,768
    rows, and keeps the time about linear beyond.
    """
    cells = list(_cells(vectors, np.flatnonzero(vectors.any(axis=1)).astype(np.int32)))
    centres = _unit(np.array([vectors[cell].sum(axis=0) for cell in cells]))

    def search(number: int) -> tuple[Indices, Indices, Scores]:
        rows, near = cells[number], (-centres @ centres[number]).argsort(kind="stable")
        others = np.concatenate([rows, *(cells[each] for each in near[near != number][: _CELLS_SEARCHED - 1])])
        cosines = vectors[rows] @ vectors[others].T
        np.fill_diagonal(cosines, 0)
        best = np.argpartition(cosines, -count)[:, -count:] if count < len(others) else cosines.argsort()
        kept = np.take_along_axis(cosines, best, axis=1)
        row, place = np.nonzero(kept >= LEAST_LIKENESS)
        return rows[row], others[best[row, place]], kept[row, place]

    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as pool:
        rows, columns, cosines = map(np.concatenate, zip(*pool.map(search, range(len(cells))), strict=True))
    return from_cells(rows, columns, (len(vectors), len(vectors)), cosines)


def _cells(vectors: Scores, rows: Indices) -> Iterator[Indices]:
    """Split the rows in half along their principal direction, recursively, into cells of at most `_CELL` rows."""
    if len(rows) <= _CELL:
        yield rows
        return
    sample = vectors[rows[:: len(rows) // _CELL]]
    sample = sample - sample.mean(axis=0)
    direction = sample[:1]
    for _ in range(10):
        direction = _unit(direction @ sample.T @ sample)
    for half in np.array_split(rows[(vectors[rows] @ direction[0]).argsort(kind="stable")], 2):
        yield from _cells(vectors, half)


def _unit(rows: Scores) -> Scores:
    unit: Scores = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-20))
    return unit
