"""Load every model of a cut, for the steps that rank."""

from collections.abc import Mapping

import polars as pl

from suggestry.models.base import ChosenModel
from suggestry.pipeline.inputs import Inputs
from suggestry.pipeline.loading import load_learned, load_snapshot
from suggestry.pipeline.nodes import Node
from suggestry.ranking.pool import Sources


def load_sources(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> Sources:
    snapshot = load_snapshot(inputs, cut)
    active = {
        name: chosen for name, chosen in models.items() if "stands_aside" not in inputs.results[Node(name, cut)].facts
    }
    return Sources(
        snapshot,
        {
            name: each.model(snapshot, each.settings, load_learned(inputs, Node(name, cut)))
            for name, each in active.items()
        },
        {name: inputs.read(Node(name, cut)).cast({pl.String: pl.Categorical}).rechunk() for name in active},
    )
