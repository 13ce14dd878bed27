"""The parts of a release that are about people. A user's number is their row in `people`."""

from collections.abc import Iterable
from datetime import datetime

import numpy as np
import polars as pl

from suggestry.bundle.columns import indexed
from suggestry.bundle.nesting import Nested, by_number, nest, number_reasons
from suggestry.data.history import since
from suggestry.data.snapshot import Snapshot
from suggestry.graph.trust import running_totals
from suggestry.matrices.rows import Matrix, from_cells, values_at
from suggestry.models.reasons import explain


def pack_people(
    snapshot: Snapshot, strengths: Matrix | None, suggested: Iterable[pl.DataFrame], similar: Iterable[pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    """`suggested` and `similar` come in shards."""
    follows = snapshot.follows
    starts = from_cells(follows["user"], follows["followed"], (snapshot.shape[0],) * 2).indptr
    weights = np.zeros(0) if strengths is None else values_at(strengths, follows["user"], follows["followed"])
    follows = follows.with_columns(reach=running_totals(starts, weights))

    size = snapshot.shape[0]
    reasons, suggestions = _suggestions(suggested, size)
    texts = pl.Series([explain(*each) for each in reasons["reason", "evidence"].iter_rows()], dtype=pl.String)
    inward = follows.sort("followed", "user")
    people = [
        snapshot.user_ids,
        *by_number(nest(follows["user"], reach=follows["reach"], follows=follows["followed"]), size),
        *by_number(nest(inward["followed"], followers=inward["user"]), size),
        *suggestions,
        *by_number(pl.concat(nest(rows["user"], similar=rows["other"]) for rows in similar), size),
    ]
    moment = pl.col("timestamp").dt.epoch("ms") / 1000
    return {
        "people": indexed(pl.DataFrame(people)),
        "people_reasons": reasons.select("source", text=texts),
        "recent": recent_interactions(snapshot),
        "recent_follows": follows.select("user", "followed", moment=moment)
        .drop_nulls()
        .sort("moment", "user", "followed")
        .tail(100_000),
    }


def _suggestions(suggested: Iterable[pl.DataFrame], size: int) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The table of reasons, and everyone's `reasons`, `suggested` and `scores`."""
    shown = {"item": pl.col("item") + 1, "evidence": pl.when(reason="much_followed_in").then("evidence")}
    reasons, shards = number_reasons([Nested.of(rows.with_columns(**shown), "user") for rows in suggested])
    return reasons, by_number(pl.concat(shards).rename({"items": "suggested"}), size)


_RECENT_DAYS, _MOST_RECENT = 28, 500_000


def recent_interactions(snapshot: Snapshot, before: datetime | None = None) -> pl.DataFrame:
    """What a live graph starts with: `user`, `item`, `kind` and `moment`, in epoch seconds or NaN, oldest first."""
    acts = snapshot.interactions.filter(~since(before)) if before else snapshot.interactions
    moment = pl.col("timestamp").dt.epoch("ms") / 1000
    if end := before or snapshot.now:
        acts = acts.filter((moment >= end.timestamp() - _RECENT_DAYS * 86_400).fill_null(True))
    return acts.tail(_MOST_RECENT).select("user", "item", "kind", moment=moment.fill_null(np.nan))
