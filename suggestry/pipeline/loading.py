"""Snapshots and fitted models, to and from the lake."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache

import polars as pl
from scipy import sparse

from suggestry.artifacts.nodes import SNAPSHOTS, Node
from suggestry.artifacts.results import Inputs
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix
from suggestry.models.base import Learned
from suggestry.storage.lake import Lake, Stored

SNAPSHOT_PARTS = tuple(field.name for field in fields(Snapshot))
_LEARNED = "learned."


def load_snapshot(inputs: Inputs, cut: str) -> Snapshot:
    return snapshot_in(inputs, Node(SNAPSHOTS, cut))


def snapshot_in(inputs: Inputs, node: Node) -> Snapshot:
    parts = inputs.results[node].parts
    return _load(inputs.lake, tuple(parts[name] for name in SNAPSHOT_PARTS))


@lru_cache(maxsize=1)  # One model after another asks for the same snapshot.
def _load(lake: Lake, parts: tuple[Stored, ...]) -> Snapshot:
    return Snapshot(*(lake.read(part).rechunk() for part in parts))


def forget_snapshot() -> None:
    _load.cache_clear()


def learned_parts(learned: Learned) -> dict[str, pl.DataFrame]:
    """Each matrix as one row of its three CSR arrays."""

    def frame(matrix: Matrix) -> pl.DataFrame:
        arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": matrix.shape}
        return pl.DataFrame([pl.Series(name, values).implode() for name, values in arrays.items()])

    return {f"{_LEARNED}{name}.arrow": frame(matrix) for name, matrix in learned.items()}


def load_learned(inputs: Inputs, node: Node) -> Learned:
    def matrix(arrays: Mapping[str, pl.Series]) -> Matrix:
        data, indices, indptr, shape = (column[0].to_numpy(writable=True) for column in arrays.values())
        return sparse.csr_array((data, indices, indptr), tuple(shape))

    names = [name for name in inputs.results[node].parts if name.startswith(_LEARNED)]
    return {name.removeprefix(_LEARNED): matrix(inputs.read(node, name).to_dict()) for name in names}
