"""Circles of trust for the users of a snapshot."""

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.arrays import Indices
from suggestry.core.matrices.memos import once_per_block
from suggestry.core.matrices.rows import Matrix
from suggestry.graph import trust


class Circles:
    def __init__(self, ties: Matrix, user_ids: pl.Series, steps: int = trust.STEPS) -> None:
        """`ties` is a users-by-users matrix of tie strengths."""
        self._ties, self._graph, self._steps = ties, _graph(ties), steps
        # Seeds come from ids, not row numbers, so that adding a user changes nobody else's walk.
        self._seeds = user_ids.hash().to_numpy().astype(np.uint32)

    @once_per_block
    def of(self, users: Indices) -> Matrix:
        return self._matrix(self._walk(users))

    @once_per_block
    def hubs_and_authorities(self, users: Indices) -> tuple[Matrix, Matrix]:
        """For each user, SALSA's hubs (similar users) and authorities (whom those similar users follow)."""
        hubs, authorities = trust.salsa(self._graph, self._walk(users), trust.CIRCLE)
        return self._matrix(hubs), self._matrix(authorities)

    def _walk(self, users: Indices) -> trust.VertexLists:
        return trust.circles(self._graph, _graph(self._ties[users]), self._seeds[users], self._steps, trust.CIRCLE)

    def _matrix(self, rows: trust.VertexLists) -> Matrix:
        used = rows.starts[-1]
        shape = (len(rows.starts) - 1, self._ties.shape[1])
        return sparse.csr_array((rows.scores[:used], rows.vertices[:used], rows.starts.astype(np.int32)), shape)


def _graph(ties: Matrix) -> trust.Graph:
    return trust.graph_of(ties.indptr, ties.indices, trust.running_totals(ties.indptr, ties.data))
