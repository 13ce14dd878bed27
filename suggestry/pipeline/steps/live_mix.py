"""The lists made for `eval`, and what was read afterwards -> the live graph's share of a list."""

import polars as pl

from suggestry.artifacts.nodes import RANKER
from suggestry.artifacts.results import Inputs, Output
from suggestry.bundle.settings import LiveSettings
from suggestry.data.cuts import EVAL, SERVE, Cut
from suggestry.graph import live_graph
from suggestry.live.mixing import RESULTS, best_shares, try_shares
from suggestry.pipeline.loading import load_snapshot
from suggestry.ranking import kernels


def measure(inputs: Inputs, *, cut: Cut, live: LiveSettings) -> Output:
    # So that the service finds its kernels compiled.
    live_graph.warm_up()
    kernels.warm_up()
    results = RESULTS.to_frame()
    if cut.start and live.enabled:
        final = load_snapshot(inputs, EVAL).with_ids(inputs.read(RANKER, "final").sort("user", "rank"))
        snapshot = load_snapshot(inputs, SERVE)
        numbered = snapshot.numbers_of(final)
        lists = {user: rows["item"].to_numpy() for (user,), rows in numbered.group_by("user", maintain_order=True)}
        results = try_shares(snapshot, cut.start, lists, live)
    shares = best_shares(results, live)
    return Output({"results.parquet": results, "shares.parquet": pl.DataFrame([shares._asdict()])}, shares._asdict())
