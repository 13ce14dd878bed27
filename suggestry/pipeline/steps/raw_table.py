"""Imported batches -> a raw table, or one partition of raw events."""

from suggestry.data.merge import merge_batches, with_history
from suggestry.data.tables import TABLES
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs, Output

IMPORTS = Node("its imports")
HISTORY = Node("its replaced imports")


def merge(inputs: Inputs, *, table: str) -> Output:
    batches = {node: [inputs.read(node, part) for part in result.parts] for node, result in inputs.results.items()}
    rows = merge_batches(TABLES[table], batches.get(IMPORTS, []))
    if history := batches.get(HISTORY):
        rows = with_history(rows, history)
    return Output({f"{table}.parquet": rows})
