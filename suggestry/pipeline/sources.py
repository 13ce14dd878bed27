"""Load every model of a cut, for the steps that rank."""

from collections.abc import Mapping
from dataclasses import replace

from suggestry.matrices.rows import Indices
from suggestry.models.base import ChosenModel
from suggestry.pipeline.inputs import Inputs
from suggestry.pipeline.loading import load_learned, load_snapshot
from suggestry.pipeline.nodes import Node
from suggestry.ranking.pool import Sources


def load_models(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> Sources:
    """Without their candidates."""
    snapshot = load_snapshot(inputs, cut)
    active = {
        name: chosen.model(snapshot, chosen.settings, load_learned(inputs, Node(name, cut)))
        for name, chosen in models.items()
        if "stands_aside" not in inputs.results[Node(name, cut)].facts
    }
    return Sources(snapshot, active)


def with_candidates(sources: Sources, inputs: Inputs, cut: str, users: Indices | None = None) -> Sources:
    """Those for these users, at least, or for all."""
    found = {name: inputs.read_users(Node(name, cut), "candidates", users) for name in sources.models}
    return replace(sources, candidates=found)


def load_sources(inputs: Inputs, cut: str, models: Mapping[str, ChosenModel]) -> Sources:
    return with_candidates(load_models(inputs, cut, models), inputs, cut)
