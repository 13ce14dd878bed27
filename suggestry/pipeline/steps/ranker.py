"""Each cut's models and labels -> examples -> the rankers that serve."""

import polars as pl

from suggestry.data.cuts import EVAL
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.sources import DeferredModels, load_sources
from suggestry.ranking.evaluation.curves import curves
from suggestry.ranking.examples import Examples, list_examples, matched_examples
from suggestry.ranking.rankers import rankers_frame
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.selection import feature_weights, select_rankers
from suggestry.storage.artifacts.nodes import EXAMPLES, SNAPSHOTS, Node
from suggestry.storage.artifacts.results import Inputs, Output


def gather_examples(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    (cut,) = {node.partition for node in inputs.results}
    sources, labels = load_sources(inputs, cut, models), inputs.read(Node(SNAPSHOTS, cut), "labels")
    return Output({"lists.arrow": list_examples(sources, labels), "matched.arrow": matched_examples(sources, labels)})


def choose_rankers(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    examples = {
        node.partition: Examples(inputs.read(node, "lists"), inputs.read(node, "matched"))
        for node in inputs.results
        if node.asset == EXAMPLES
    }
    sources = DeferredModels(load_snapshot(inputs, EVAL), {}, inputs=inputs, cut=EVAL, chosen=models)
    labels = inputs.read(Node(SNAPSHOTS, EVAL), "labels")
    latest, weights = examples.pop(EVAL), {name: chosen.model.weight for name, chosen in models.items()}
    found = select_rankers(list(examples.values()), latest, sources, labels, weights, rules)

    parts = {
        "rankers": rankers_frame(found.chosen, found.shipped),
        "before_eval": rankers_frame(
            found.chosen, {segment: found.tried[name] for segment, name in found.chosen.items()}
        ),
        "trials": pl.concat(
            lists.select("user", "item", "rank", name=pl.lit(name)) for name, lists in found.trials.items()
        ),
        "final": found.final.select("user", "item", "rank"),
        "labels": found.labels,
        "curves": curves(found.pool, found.labels),
        "weights": feature_weights(found.tried),
    }
    return Output(
        {f"{name}.parquet": rows for name, rows in parts.items()}, {"chosen": found.chosen, "tried": list(found.tried)}
    )
