"""Imported batches -> a raw table, or one partition of raw events."""

import polars as pl

from suggestry.artifacts.nodes import Node
from suggestry.artifacts.results import Inputs, Output
from suggestry.data.merge import merge_batches, takedowns
from suggestry.data.tables import TABLES

IMPORTS = Node("its imports")
HISTORY = Node("its replaced imports")


def merge(inputs: Inputs, *, table: str) -> Output:
    current, history = _batches(inputs, IMPORTS), _batches(inputs, HISTORY)
    rows = merge_batches(TABLES[table], current)
    if history:
        rows = rows.update(takedowns(history), on="item_id", how="full").sort("item_id")
    return Output({f"{table}.parquet": rows})


def _batches(inputs: Inputs, node: Node) -> list[pl.DataFrame]:
    return [inputs.read(node, part) for part in inputs.results[node].parts] if node in inputs.results else []
