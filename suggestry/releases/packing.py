"""The parts of a release. Each is sorted by its first column, and refers to another part's rows by number."""

import polars as pl

from suggestry.data.snapshot import Snapshot

_REASON = ["source", "reason", "evidence"]


def pack(ranked: pl.DataFrame, snapshot: Snapshot) -> dict[str, pl.DataFrame]:
    reasons = ranked.select(_REASON).unique().sort(_REASON)
    numbered = ranked.with_columns(snapshot.item_numbers(ranked["item_id"])).join(
        reasons.with_row_index("reasons"), on=_REASON, how="left", nulls_equal=True, maintain_order="left"
    )
    lists = numbered.group_by("user_id", maintain_order=True).agg("reasons", items="item", scores="score")
    newest_first = snapshot.pairs.sort("user", "timestamp", "item", descending=[False, True, False], nulls_last=True)
    seen = newest_first.group_by("user", maintain_order=True).agg(items="item", liked="liked")
    return {
        "lists": lists,
        "reasons": reasons,
        "items": snapshot.catalogue,
        "seen": seen.select(snapshot.user_ids.gather(seen["user"]), "items", "liked"),
    }


def unpack(lists: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """A release's lists as `user_id`, `item_id`, `rank` and `score`."""
    ranks = pl.int_ranges(1, pl.col("items").list.len() + 1, dtype=pl.Int32)
    flat = lists.select("user_id", "items", rank=ranks, score="scores").explode("items", "rank", "score")
    return flat.select("user_id", items["item_id"].gather(flat["items"]), "rank", "score")
