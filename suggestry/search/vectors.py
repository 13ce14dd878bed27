"""Embeddings as unit vectors about the catalogue's centre, and each one's nearest."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Scores
from suggestry.errors import SuggestryError
from suggestry.matrices.rows import Matrix, from_cells

LEAST_LIKENESS = 0.25
"""The cosine from which two texts are called alike."""
POWER = 3
"""Cosines are raised to this before they are summed, so that one near item counts for more than many far ones."""
_DOUBT = 50
"""So many items at the origin count toward the centre, so that a few items are not made each other's opposites."""
_CELL, _CELLS_SEARCHED = 512, 64


def centred_vectors(items: pl.DataFrame) -> tuple[Scores, Scores]:
    """A row for each item's `embedding`, which is zero if it has none, and the centre that was taken from them.

    What all of a site's items share says nothing of any two. Without it, cosines also mean much the same in any model.
    """
    sizes = items["embedding"].list.len().fill_null(0)
    kinds = items.select("item_id", size=sizes).filter(pl.col("size") > 0).unique("size", keep="first").sort("size")
    if kinds.height > 1:
        found = " and ".join(f"{item_id!r} has {size}" for item_id, size in kinds.head(2).rows())
        raise SuggestryError(f"Every item's embedding must have the same number of values, but {found}.")
    vectors = np.zeros((items.height, kinds["size"].sum()), np.float32)
    if kinds.height:
        vectors[(sizes > 0).to_numpy()] = (
            items["embedding"].filter(sizes > 0).list.to_array(vectors.shape[1]).to_numpy()
        )
    total = _unit(vectors).sum(axis=0, dtype=np.float64)
    centre = (total / (vectors.any(axis=1).sum() + _DOUBT)).astype(np.float32)
    return about(centre, vectors), centre


def about(centre: Scores, embeddings: Scores) -> Scores:
    """Rows of embeddings as unit vectors about a centre. A row of zeros stays so."""
    return _unit((_unit(embeddings) - centre) * embeddings.any(axis=1, keepdims=True))


def nearest_vectors(vectors: Scores, count: int) -> Matrix:
    """For each row, the cosines of the nearest other rows that are alike.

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
    """Halve the rows along the direction in which they vary most, until they are few."""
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
