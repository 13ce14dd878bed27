"""Join the models' candidates into one list per user."""

from collections.abc import Collection, Mapping

import polars as pl

from suggestry.models.base import CANDIDATES, DEPTH

RANKED = pl.Schema({**CANDIDATES, "source": pl.String(), "rank": pl.Int32()})


def blend(candidates: Mapping[str, pl.DataFrame], personal: Collection[str], depth: int = DEPTH) -> pl.DataFrame:
    """Personal models take turns, and the others fill what room is left.

    Scores of different models cannot be compared, so an item scores 1 / (its place in a model's list), plus 1 if the
    model is personal. It keeps its best score, with that model's reason.
    """
    place = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("user_id")
    scored = [
        rows.lazy().with_columns(score=(1 / place + (name in personal)).cast(pl.Float32), source=pl.lit(name))
        for name, rows in candidates.items()
    ]
    return (
        pl.concat(scored)
        .sort("user_id", "score", descending=[False, True], maintain_order=True)
        .unique(["user_id", "item_id"], keep="first", maintain_order=True)
        .with_columns(rank=place)
        .filter(pl.col("rank") <= depth)
        .collect()
    )
