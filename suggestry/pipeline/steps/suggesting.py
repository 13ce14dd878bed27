"""The follow graph -> whom each user should follow, and who is like them."""

import polars as pl

from suggestry.data.cuts import SERVE
from suggestry.matrices.blas import one_blas_thread
from suggestry.pipeline.inputs import Inputs, Output
from suggestry.pipeline.loading import SNAPSHOT_PARTS, load_learned, load_snapshot
from suggestry.pipeline.nodes import Node
from suggestry.ranking.lists import RANKED
from suggestry.social.suggesting import suggest_people

SIMILAR = pl.Schema({"user": pl.Int32, "other": pl.Int32, "score": pl.Float32})


@one_blas_thread()
def suggest(inputs: Inputs) -> Output:
    site = load_snapshot(inputs, SERVE)
    if site.follows.is_empty():
        nothing = {"lists.parquet": RANKED.to_frame(), "similar.parquet": SIMILAR.to_frame()}
        return Output(nothing, {"stands_aside": "The site has no follows."})
    found = suggest_people(site, load_learned(inputs, Node("real_graph", SERVE))["strengths"])
    # The sanity checks need the snapshot that the lists' numbers belong to.
    parts = {
        "lists": found.lists,
        "similar": found.similar,
        "capacity": pl.DataFrame({"capacity": found.snapshot.available}),
    }
    parts |= {name: getattr(found.snapshot, name) for name in SNAPSHOT_PARTS}
    return Output({f"{name}.parquet": rows for name, rows in parts.items()}, {"chosen": found.chosen})
