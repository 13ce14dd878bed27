"""Duplicate records of one work."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def duplicate_records(items: pl.DataFrame) -> pl.DataFrame:
    """Each `item_id` that is tied to others by `canonical_id`, with the `work_id` that stands for them all.

    Ties are followed through chains and cycles. The record that points at no other stands for the work. If there is no
    such record, as when `canonical_id` is a DOI that is no item, the first visible one does.
    """
    ties = items.filter(pl.col("canonical_id") != pl.col("item_id"))
    ids = pl.concat([ties["item_id"], ties["canonical_id"]]).unique().sort()
    ends = (ids.search_sorted(ties["item_id"]).to_numpy(), ids.search_sorted(ties["canonical_id"]).to_numpy())
    graph = sparse.coo_array((np.ones(ties.height), ends), shape=(len(ids), len(ids)))
    _, groups = connected_components(graph, directed=False)

    records = items.select("item_id", "hidden", is_tied=pl.col("item_id").is_in(ties["item_id"].implode()))
    members = pl.DataFrame({"item_id": ids, "group": groups}).join(records, on="item_id", how="left")
    preferred = members.sort("is_tied", "hidden", "item_id", nulls_last=True)
    return preferred.select("item_id", work_id=pl.col("item_id").first().over("group"))
