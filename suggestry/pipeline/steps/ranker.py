"""Each cut's models and labels -> examples -> the rankers that serve."""

from functools import partial

import polars as pl

from suggestry.data.cuts import EVAL
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.sources import DeferredModels, load_sources
from suggestry.ranking.evaluation.curves import curves
from suggestry.ranking.examples import Examples, list_examples, matched_examples
from suggestry.ranking.rankers import parse_rankers, rankers_frame
from suggestry.ranking.rules import RuleSettings
from suggestry.ranking.selection import feature_weights, learn_rankers, select_rankers
from suggestry.storage.artifacts.nodes import EXAMPLES, SNAPSHOTS, TRAINING_RANKERS, Node
from suggestry.storage.artifacts.results import Inputs, Output


def gather_examples(inputs: Inputs, *, models: dict[str, ChosenModel]) -> Output:
    (cut,) = {node.partition for node in inputs.results}
    sources, labels = load_sources(inputs, cut, models), inputs.read(Node(SNAPSHOTS, cut), "labels")
    return Output({"lists.arrow": list_examples(sources, labels), "matched.arrow": matched_examples(sources, labels)})


def train_rankers(inputs: Inputs) -> Output:
    """Learn from the training cuts alone, which tomorrow's build reuses."""
    return Output({"rankers.parquet": rankers_frame(learn_rankers(_examples(inputs)), "name")})


def _examples(inputs: Inputs) -> list[Examples]:
    cuts = (node for node in inputs.results if node.asset == EXAMPLES)
    return [Examples(inputs.read(node, "lists"), inputs.read(node, "matched")) for node in cuts]


def choose_rankers(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    sources = DeferredModels(load_snapshot(inputs, EVAL), {}, inputs=inputs, cut=EVAL, chosen=models)
    labels, learnt = inputs.read(Node(SNAPSHOTS, EVAL), "labels"), parse_rankers(inputs.read(TRAINING_RANKERS))
    weights = {name: chosen.model.weight for name, chosen in models.items()}
    found = select_rankers(learnt, partial(_examples, inputs), sources, labels, weights, rules)

    parts = {
        "rankers": found.frame(found.retrained),
        "before_eval": found.frame(found.tried),
        "trials": pl.concat(
            lists.select("user", "item", "rank", name=pl.lit(name)) for name, lists in found.trials.items()
        ),
        "final": found.final.select("user", "item", "rank"),
        "labels": found.labels,
        "curves": curves(found.pool, found.labels),
        "weights": feature_weights(found.tried),
    }
    facts = {"chosen": found.chosen, "tried": list(found.tried), "idle_models": found.idle_models}
    return Output({f"{name}.parquet": rows for name, rows in parts.items()}, facts)
