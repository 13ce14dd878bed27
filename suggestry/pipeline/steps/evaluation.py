"""The lists made for the `eval` cut -> how good each is."""

from suggestry.core.matrices.rows import places
from suggestry.data.cuts import EVAL, SERVE
from suggestry.pipeline.loading import load_snapshot
from suggestry.ranking.evaluation.comparison import FINAL, compare, headline
from suggestry.ranking.evaluation.profile import profile
from suggestry.ranking.selection import BASELINE
from suggestry.storage.artifacts.nodes import LIVE_RANKER, RANKER, SNAPSHOTS, Node
from suggestry.storage.artifacts.results import Inputs, Output


def evaluate(inputs: Inputs) -> Output:
    snapshot, labels, trials = load_snapshot(inputs, EVAL), inputs.read(RANKER, "labels"), inputs.read(RANKER, "trials")
    lists = {(FINAL, "final"): inputs.read(RANKER, "final")}
    for name in inputs.results[RANKER].facts["tried"]:
        lists[name, "baseline" if name == BASELINE else "ranker"] = trials.filter(name=name)
    for node, result in inputs.results.items():
        if node.partition == EVAL and node.asset != SNAPSHOTS and "stands_aside" not in result.facts:
            rows = inputs.read(node).select("user", "item")
            rows = rows.join(labels, "user", "semi", maintain_order="left")
            lists[node.asset, "model"] = rows.with_columns(rank=places(rows["user"].to_numpy()) + 1)

    parts = {
        "results": compare(lists, labels, snapshot),
        "trials": inputs.read(LIVE_RANKER, "trials"),
        "curves": inputs.read(RANKER, "curves"),
        "weights": inputs.read(RANKER, "weights"),
        "profile": profile(load_snapshot(inputs, SERVE)),
    }
    rivals = lists[FINAL, "final"], lists[BASELINE, "baseline"]
    of_active = labels.filter(snapshot.has_history[labels["user"].to_numpy()])
    facts = {
        "headline": headline(*rivals, labels) | {"active": headline(*rivals, of_active)},
        "served": inputs.results[LIVE_RANKER].facts["served"],
        "chosen": inputs.results[RANKER].facts["chosen"],
        "held_out": inputs.results[Node(SNAPSHOTS, EVAL)].facts["held_out"],
    }
    return Output({f"{name}.parquet": rows for name, rows in parts.items()}, facts)
