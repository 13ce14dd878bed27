"""Snapshots and fitted models, to and from the lake."""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.data.snapshot import Snapshot
from suggestry.models.base import ChosenModel, Learned, Model
from suggestry.storage.artifacts.nodes import EMBEDDINGS, SNAPSHOTS, Node
from suggestry.storage.artifacts.results import Inputs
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
    forget_snapshot()  # First, so that two snapshots are never in memory at once.
    return Snapshot(*(lake.read(part).rechunk() for part in parts))


def forget_snapshot() -> None:
    _load.cache_clear()


def with_embeddings(items: pl.DataFrame, inputs: Inputs, cut: str) -> pl.DataFrame:
    """Some of a cut's items, with the embedding model's vectors in place of the site's own, if there is a model."""
    if EMBEDDINGS.asset not in inputs.results[taken := Node(SNAPSHOTS, cut)].parts:
        return items
    vectors = inputs.read(taken, EMBEDDINGS.asset)
    found = items.select("item_id").join(vectors, "item_id", "left", maintain_order="left")
    return items.with_columns(found["embedding"])


def learned_parts(learned: Learned) -> dict[str, pl.DataFrame]:
    """A model's arrays as frames of one row: the values, a sparse array's indices, and the shape."""

    def frame(array: Any) -> pl.DataFrame:
        if sparse.issparse(array):
            matrix = array.tocsr()
            columns = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
        else:
            columns = {"data": np.ravel(array)}
        columns["shape"] = np.array(np.shape(array), np.int64)
        return pl.DataFrame([pl.Series(name, values).implode() for name, values in columns.items()])

    return {f"{_LEARNED}{name}.arrow": frame(array) for name, array in learned.items()}


def load_learned(inputs: Inputs, node: Node) -> Learned:
    def array(row: pl.DataFrame) -> Any:
        data, *places, shape = (np.array(column[0].to_numpy()) for column in row)
        return sparse.csr_array((data, *places), tuple(shape)) if places else data.reshape(shape)

    names = [name for name in inputs.results[node].parts if name.startswith(_LEARNED)]
    return {name.removeprefix(_LEARNED): array(inputs.read(node, name)) for name in names}


def load_model(inputs: Inputs, node: Node, chosen: ChosenModel) -> Model[Any]:
    return chosen.model(load_snapshot(inputs, node.partition), chosen.settings, load_learned(inputs, node))
