"""Rankers as classifiers: how well a threshold on each one's score separates what was read from what was not."""

import numpy as np
import polars as pl

CURVES = pl.Schema(
    {
        "ranker": pl.String,
        "threshold": pl.Float64,
        "precision": pl.Float64,
        "recall": pl.Float64,
        "false_alarms": pl.Float64,
    }
)
_KEPT = np.geomspace(1e-3, 1, 60)


def curves(pool: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Precision, recall and false alarms of each ranker, at a range of thresholds.

    `pool` has `user`, `item` and a column of scores for each ranker. Their scales differ, so a threshold is given as
    the share of pairs that score below it.
    """
    read = pool.join(labels.with_columns(read=True), ["user", "item"], "left", maintain_order="left")["read"]
    is_read, found = read.fill_null(False).to_numpy(), [CURVES.to_frame()]
    for ranker in pool.drop("user", "item") if 0 < is_read.sum() < len(is_read) else ():
        order = np.argsort(-ranker.to_numpy(), kind="stable")
        falling = -ranker.to_numpy()[order]
        # Equal scores must fall on the same side of a threshold.
        kept = np.unique(np.searchsorted(falling, falling[np.ceil(_KEPT * len(order)).astype(int) - 1], "right"))
        hits = is_read[order].cumsum()[kept - 1]
        points = (1 - kept / len(order), hits / kept, hits / is_read.sum(), (kept - hits) / (~is_read).sum())
        found.append(pl.DataFrame(dict(zip(CURVES, (ranker.name, *points), strict=True))))
    return pl.concat(found)
