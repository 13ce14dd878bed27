"""A cut's fitted models, and what they provide besides candidates: charts, neighbours and ties."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.matrices.rows import Matrix, from_cells, lengths
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import Capability, ChosenModel, Model
from suggestry.pipeline.loading import load_model, load_snapshot
from suggestry.pipeline.memory import release_unused
from suggestry.ranking.pool import FittedModels
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.results import Inputs

Models = Mapping[str, ChosenModel]
T = TypeVar("T")

_SERVED_CHARTS = ("popular", "trending")
"""A model with one of these names provides the chart of that name."""
_FIRST_ASKED = ("similar_items", "real_graph", *_SERVED_CHARTS)
"""Where several models provide the same thing, one with a name from this list is preferred."""
_CHARTS = pl.Schema(
    {"item": pl.Int32, "score": pl.Float32} | dict.fromkeys(("chart", "source", "reason", "evidence"), pl.String)
)


@dataclass(frozen=True)
class Provided:
    """What a release takes from a cut's models, besides their candidates."""

    snapshot: Snapshot
    charts: pl.DataFrame
    neighbours: Matrix
    ties: Matrix | None


def providers(models: Models, *capabilities: Capability) -> Models:
    """The models that provide any of these, in the order in which they are asked."""
    charted = _SERVED_CHARTS if "charts" in capabilities else ()
    names = [name for name, each in models.items() if name in charted or {*capabilities} & {*each.model.provides}]
    return {name: models[name] for name in sorted(names, key=lambda name: name not in _FIRST_ASKED)}


def load_models(inputs: Inputs, cut: str, models: Models) -> FittedModels:
    """The models that do not stand aside, without their candidates."""
    return FittedModels(load_snapshot(inputs, cut), dict(_active(inputs, cut, models)))


def load_sources(inputs: Inputs, cut: str, models: Models) -> FittedModels:
    """The active models, with their candidates for the cut's audience. The reasons are left out, to save memory."""
    sources = load_models(inputs, cut, models)
    candidates = {name: inputs.read(Node(name, cut)).select("user", "item") for name in sources.models}
    release_unused()
    return replace(sources, candidates=candidates)


@dataclass(frozen=True, kw_only=True)
class DeferredModels(FittedModels):
    """A cut's models, loaded only for the length of `run`, so that they take no memory while a ranker is fitted."""

    inputs: Inputs
    cut: str
    chosen: Models

    def provider(self, capability: Capability) -> str | None:
        offering = (name for name, each in self.chosen.items() if capability in each.model.provides)
        return next((name for name in offering if _is_active(self.inputs, Node(name, self.cut))), None)

    def run(self, work: Callable[[FittedModels], T]) -> T:
        release_unused()
        found = work(load_sources(self.inputs, self.cut, self.chosen))
        release_unused()
        return found


def load_provided(inputs: Inputs, cut: str, models: Models) -> Provided:
    provided = provided_by(load_models(inputs, cut, providers(models, "charts", "neighbours")), models)
    return replace(provided, ties=load_ties(inputs, cut, models)) if provided.snapshot.follows.height else provided


def provided_by(fitted: FittedModels, models: Models) -> Provided:
    """The charts and neighbours of models that are already loaded."""

    def having(capability: Capability) -> Iterator[tuple[str, Model[Any]]]:
        return ((name, fitted.models[name]) for name in providers(models, capability) if name in fitted.models)

    snapshot, offered = fitted.snapshot, (model.neighbours() for _, model in having("neighbours"))
    neighbours = next(offered, sparse.csr_array((snapshot.shape[1],) * 2, dtype=np.float32))
    return Provided(snapshot, _charts(snapshot, having("charts")), neighbours, None)


def load_ties(inputs: Inputs, cut: str, models: Models) -> Matrix:
    """The strength of each tie. If no model provides it, every follow counts the same."""
    for _, model in _active(inputs, cut, providers(models, "ties")):
        return model.ties()
    snapshot = load_snapshot(inputs, cut)
    return from_cells(snapshot.follows["user"], snapshot.follows["followed"], (snapshot.shape[0],) * 2)


def _active(inputs: Inputs, cut: str, models: Models) -> Iterator[tuple[str, Model[Any]]]:
    for name, chosen in models.items():
        if _is_active(inputs, Node(name, cut)):
            yield name, load_model(inputs, Node(name, cut), chosen)
            release_unused()


def _is_active(inputs: Inputs, model: Node) -> bool:
    return "stands_aside" not in inputs.results[model].facts


def _charts(snapshot: Snapshot, models: Iterable[tuple[str, Model[Any]]]) -> pl.DataFrame:
    """Each chart from the first model that has it, and `rest`: the other items, most read and then newest first."""
    offered = (model.charts().with_columns(source=pl.lit(name)).select(_CHARTS.names()) for name, model in models)
    charts = pl.concat([_CHARTS.to_frame(), *(each.cast(_CHARTS) for each in offered)])
    charts = charts.with_columns(chart=pl.coalesce("chart", "source"))
    charts = charts.filter(pl.col("source") == pl.first("source").over("chart"))
    unlisted = snapshot.recommendable.copy()
    unlisted[charts.filter(chart="popular")["item"].to_numpy()] = False
    rest = pl.DataFrame({"item": np.flatnonzero(unlisted), "score": lengths(snapshot.readers)[unlisted] + 1})
    rest = rest.with_columns(snapshot.catalogue["published"].filter(unlisted))
    rest = rest.sort("score", "published", "item", descending=[True, True, False], nulls_last=True).drop("published")
    rest = rest.with_columns(
        chart=pl.lit("rest"), source=pl.lit("catalogue"), reason=pl.lit("catalogue"), evidence=None
    )
    return pl.concat([charts, rest.cast(_CHARTS)]).unique(["chart", "item"], keep="first", maintain_order=True)
