"""The parts of a release that are about people. A user's number is their row in `people`."""

import numpy as np
import polars as pl

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix, from_cells, values_at
from suggestry.models.reasons import explain
from suggestry.releases.columns import indexed
from suggestry.social.mixing import recent_acts
from suggestry.social.trust import running_totals


def pack_people(
    snapshot: Snapshot, strengths: Matrix | None, suggested: pl.DataFrame, similar: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    follows = snapshot.follows
    starts = from_cells(follows["user"], follows["followed"], (snapshot.shape[0],) * 2).indptr
    weights = np.zeros(0) if strengths is None else values_at(strengths, follows["user"], follows["followed"])
    follows = follows.with_columns(reach=running_totals(starts, weights))

    why = ["source", "reason", "evidence"]
    suggested = suggested.with_columns(evidence=pl.when(reason="much_followed_in").then("evidence"))
    reasons = suggested.select(why).unique().sort(why)
    suggested = suggested.join(reasons.with_row_index("reasons"), why, "left", nulls_equal=True, maintain_order="left")
    texts = pl.Series([explain(*each) for each in reasons["reason", "evidence"].iter_rows()], dtype=pl.String)

    people = snapshot.profiles.select("user_id", user=pl.int_range(pl.len(), dtype=pl.Int32))
    for lists in (
        follows.group_by("user").agg("reach", follows="followed"),
        follows.group_by("followed").agg(followers="user").rename({"followed": "user"}),
        suggested.group_by("user").agg("reasons", suggested=pl.col("item") + 1, scores="score"),
        similar.group_by("user").agg(similar="other"),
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
