"""The parts of a release. Each is sorted by its first column, and refers to another part's rows by number."""

import polars as pl

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix, row_of_each_cell
from suggestry.ranking.rules import item_facts
from suggestry.releases.online import OnlineSettings

_REASON = ["source", "reason", "evidence"]


def pack(ranked: pl.DataFrame, snapshot: Snapshot, similar: Matrix, online: OnlineSettings) -> dict[str, pl.DataFrame]:
    reasons = ranked.select(_REASON).unique().sort(_REASON)
    numbered = ranked.join(
        reasons.with_row_index("reasons"), on=_REASON, how="left", nulls_equal=True, maintain_order="left"
    )
    newest_first = snapshot.pairs.sort("user", "last", "item", descending=[False, True, False], nulls_last=True)
    near = pl.DataFrame({"item": row_of_each_cell(similar), "items": similar.indices, "scores": similar.data})
    near = near.cast({"items": pl.Int32}).sort("item", "scores", "items", descending=[False, True, False])
    every_item = pl.select(item=pl.int_range(snapshot.shape[1], dtype=pl.Int32))

    def by_user(rows: pl.DataFrame, **columns: str) -> pl.DataFrame:
        grouped = rows.group_by("user", maintain_order=True).agg(**columns)
        return grouped.select(snapshot.user_ids.gather(grouped["user"]), *columns)

    return {
        "lists": by_user(numbered, reasons="reasons", items="item", scores="score"),
        "reasons": reasons,
        "items": snapshot.catalogue.drop("born", "recommendable"),
        "facts": item_facts(snapshot.catalogue),
        "similar": every_item.join(
            near.group_by("item").agg(pl.all()), "item", "left", maintain_order="left"
        ).with_columns(pl.col("items", "scores").fill_null([])),
        "seen": by_user(newest_first, items="item", liked="liked"),
        "online": pl.DataFrame({"settings": online.model_dump_json()}),
    }


def unpack(lists: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """A part that has a list in each row, as its first column, `item_id`, `rank` and `score`."""
    ranks = pl.int_ranges(1, pl.col("items").list.len() + 1, dtype=pl.Int32)
    flat = lists.select(pl.first(), "items", rank=ranks, score="scores").explode(
        "items", "rank", "score", empty_as_null=False
    )
    return flat.select(pl.first(), items["item_id"].gather(flat["items"]), "rank", "score")
