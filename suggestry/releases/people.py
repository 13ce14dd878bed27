"""The parts of a release that are about people. A user's number is their row in `people`."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix, from_cells, values_at
from suggestry.models.reasons import explain
from suggestry.releases.columns import indexed
from suggestry.releases.nesting import Nested, nest, number_reasons
from suggestry.social.mixing import recent_acts
from suggestry.social.trust import running_totals


def pack_people(
    snapshot: Snapshot, strengths: Matrix | None, suggested: Iterable[pl.DataFrame], similar: Iterable[pl.DataFrame]
) -> dict[str, pl.DataFrame]:
    """`suggested` and `similar` come in shards."""
    follows = snapshot.follows
    starts = from_cells(follows["user"], follows["followed"], (snapshot.shape[0],) * 2).indptr
    weights = np.zeros(0) if strengths is None else values_at(strengths, follows["user"], follows["followed"])
    follows = follows.with_columns(reach=running_totals(starts, weights))

    shown = {"item": pl.col("item") + 1, "evidence": pl.when(reason="much_followed_in").then("evidence")}
    reasons, shards = number_reasons([Nested.of(rows.with_columns(**shown), "user") for rows in suggested])
    texts = pl.Series([explain(*each) for each in reasons["reason", "evidence"].iter_rows()], dtype=pl.String)

    people = snapshot.profiles.select("user_id", user=pl.int_range(pl.len(), dtype=pl.Int32))
    for lists in (
        follows.group_by("user").agg("reach", follows="followed"),
        follows.group_by("followed").agg(followers="user").rename({"followed": "user"}),
        pl.concat(shards).rename({"items": "suggested"}),
        pl.concat(nest(rows["user"], similar=rows["other"]) for rows in similar),
    ):
        people = people.join(lists, "user", "left", maintain_order="left")
    moment = pl.col("timestamp").dt.epoch("ms") / 1000
    return {
        "people": indexed(people.drop("user").with_columns(pl.exclude("user_id").fill_null([]))),
        "people_reasons": reasons.select("source", text=texts),
        "recent": recent_acts(snapshot),
        "recent_follows": follows.select("user", "followed", moment=moment)
        .drop_nulls()
        .sort("moment", "user", "followed")
        .tail(100_000),
    }
