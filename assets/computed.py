"""A build's Dagster assets, derived from the tasks in `suggestry.pipeline.graph`."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import filterfalse
from typing import Any

import dagster as dg

from assets.descriptions import descriptions
from assets.metadata import DATA_VERSION, EVALUATION_PAGE, gate_links, result_metadata
from assets.partitions import add_partitions, partitions_of
from assets.runner import RUNNER_TAG, StoppedAtGate
from assets.verdicts import show_verdicts
from resources.home import HomeResource
from suggestry.bundle.manifests import candidate_id
from suggestry.data.tables import TABLES
from suggestry.pipeline.build import Build, catch_up
from suggestry.pipeline.checking import inspect as run_checks
from suggestry.pipeline.graph import outline
from suggestry.pipeline.lifecycle import begin_build, conclude
from suggestry.releases.gate import GateState, Status, gate_state
from suggestry.site.settings import Settings
from suggestry.storage.artifacts.nodes import (
    EMBEDDINGS,
    EVALUATION,
    FOLLOW_RANKER,
    SEARCH,
    SNAPSHOTS,
    VALIDATED,
    WHO_TO_FOLLOW,
    Node,
    filtered,
    raw,
)
from suggestry.storage.artifacts.planner import Task
from suggestry.storage.artifacts.results import Result

Specs = Mapping[str, dg.AssetSpec]

_GROUPS = {
    **{raw(table): "raw" for table in TABLES},
    **{filtered(table): "filtered" for table in TABLES},
    SNAPSHOTS: "snapshots",
    EMBEDDINGS.asset: "search",
    SEARCH.asset: "search",
    FOLLOW_RANKER.asset: "who_to_follow",
    WHO_TO_FOLLOW.asset: "who_to_follow",
    VALIDATED.asset: "gate",
}


class NodeSelection(dg.Config):
    nodes: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """The nodes to compute, each as `asset/partition`. A run's own partitions can only be a range."""


def build_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    """Every asset of a build. Those with the same partitions share one step, since a step is slow to start."""
    tasks, described = outline(settings), {spec.key.to_user_string(): spec for spec in descriptions(settings.models)}
    by_asset, parents = {task.node.asset: task for task in tasks}, _nearest_parents(tasks)
    partitions = {name: partitions_of(task.node) for name, task in by_asset.items()}
    specs, steps = dict[str, dg.AssetSpec](), defaultdict[str, list[dg.AssetSpec]](list)
    for name, task in by_asset.items():
        own = partitions[name]
        # By default Dagster pairs partitions by key, and so would find no cut downstream of any day.
        across = {
            parent: dg.AllPartitionMapping()
            for parent in parents[name]
            if own and partitions[parent] not in (None, own)
        }
        spec = described.get(name) or dg.AssetSpec(name, description=inspect.getdoc(task.step.func))
        specs[name] = spec.replace_attributes(
            deps=[dg.AssetDep(parent, partition_mapping=across.get(parent)) for parent in parents[name]],
            group_name="models" if name in settings.models else _GROUPS.get(name, "ranking"),
            partitions_def=own,
            skippable=bool(own),
        )
        steps[own.name if own and own.name else name].append(specs[name])
    return [
        (_partitioned if own[0].partitions_def else _unpartitioned)(step, own, specs) for step, own in steps.items()
    ]


def _nearest_parents(tasks: list[Task]) -> dict[str, list[str]]:
    """Each asset's inputs, except those that it also reaches through another, so that the graph has fewer arrows."""
    parents: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        parents[task.node.asset].update(node.asset for node in task.upstream)

    @cache
    def indirect(asset: str) -> set[str]:
        return {further for parent in parents[asset] for further in parents[parent] | indirect(parent)}

    return {asset: sorted(parents[asset] - indirect(asset)) for asset in parents}


def _partitioned(step: str, own: list[dg.AssetSpec], specs: Specs) -> dg.AssetsDefinition:
    @dg.multi_asset(name=step, specs=own, can_subset=True, backfill_policy=dg.BackfillPolicy.single_run())
    def compute(context: dg.AssetExecutionContext, config: NodeSelection, home: HomeResource) -> Any:
        if config.nodes:
            with home.building() as build:
                for committed in build.compute_all([Node(*name.split("/")) for name in config.nodes]):
                    for node, result in committed.items():
                        context.log_event(_event(specs, node, result, computed=True))
            return
        assets, keys = {key.to_user_string() for key in context.selected_asset_keys}, set(context.partition_keys)
        with home.building() as build:
            events = list(_refresh(context, build, specs, lambda node: node.asset in assets and node.partition in keys))
        # Downstream steps wait for these results, which give all partitions one version. So each partition's own
        # event is logged after them.
        yield from (dg.MaterializeResult(asset_key=spec.key) for spec in own if spec.key in context.selected_asset_keys)
        for event in events:
            context.log_event(event)

    return compute


def _unpartitioned(step: str, own: list[dg.AssetSpec], specs: Specs) -> dg.AssetsDefinition:
    node = Node(step)

    @dg.multi_asset(name=step, specs=own)
    def compute(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        # Materializing the candidate from the UI does all that `suggestry run` does.
        is_whole_build = node == VALIDATED and RUNNER_TAG not in context.run.tags
        with home.open() as opened, opened.lock():
            if is_whole_build:
                begin_build(opened)
            with home.building() as build:
                if RUNNER_TAG in context.run.tags:
                    event = _event(specs, node, build.compute(node, context.run.run_id), computed=True)
                else:
                    (event,) = _refresh(context, build, specs, node.__eq__)
                if is_whole_build:
                    _stop_at_gate(context, _finish(build), event)
        return dg.MaterializeResult(
            metadata=event.metadata, data_version=dg.DataVersion((event.tags or {})[DATA_VERSION])
        )

    return compute


def _refresh(
    context: dg.AssetExecutionContext, build: Build, specs: Specs, is_selected: Callable[[Node], bool]
) -> Iterator[dg.AssetMaterialization]:
    """Bring the selected nodes up to date and give their events. Ancestors that were due are logged on the way."""
    computed = set[Node]()
    for committed in catch_up(build, is_selected, context.run.run_id):
        computed.update(committed)
        for ancestor in filterfalse(is_selected, committed):
            context.log_event(_event(specs, ancestor, committed[ancestor], computed=True))
    add_partitions(context.instance, build)
    for node in filter(is_selected, build.tasks):
        result = build.records[node].result
        if node not in computed and not all(map(build.home.lake.is_sound, result.parts.values())):
            result = build.compute(node, context.run.run_id)
            computed.add(node)
        yield _event(specs, node, result, computed=node in computed)


def _finish(build: Build) -> GateState:
    """Run the checks that the candidate lacks, whichever of them the run has selected, and conclude the build."""
    home, missing = build.home, defaultdict(list)
    with home.state.read() as db:
        for verdict in gate_state(db, home.settings).verdicts:
            if verdict.missing:
                missing[verdict.asset].append(verdict.check)
    for asset, checks in missing.items():
        run_checks(build, asset, checks)
    return conclude(build)


def _stop_at_gate(context: dg.AssetExecutionContext, current: GateState, candidate: dg.AssetMaterialization) -> None:
    """Show the verdicts, and fail a backfill whose candidate is blocked or rejected.

    Dagster calls a backfill a success once its runs have materialized every asset, even if a check then fails one. So
    such a candidate is recorded outside the run, and its step fails.
    """
    fails_backfill = "dagster/backfill" in context.run.tags and current.status in (Status.BLOCKED, Status.REJECTED)
    if fails_backfill:
        context.instance.report_runless_asset_event(candidate)
    show_verdicts(context.instance, current)
    if fails_backfill:
        raise StoppedAtGate(current.summary, gate_links(current.candidate))


def _event(specs: Specs, node: Node, result: Result, *, computed: bool) -> dg.AssetMaterialization:
    shown = _links(node, result) | result_metadata(specs[node.asset].metadata, result)
    shown |= {} if computed else {"reused": "It was up to date, so it was not computed again."}
    return dg.AssetMaterialization(
        node.asset, metadata=shown, partition=node.partition or None, tags={DATA_VERSION: result.hash}
    )


def _links(node: Node, result: Result) -> dict[str, Any]:
    if node == VALIDATED:
        return {"candidate": candidate_id(result), **gate_links(candidate_id(result))}
    return {"report": dg.MetadataValue.url(EVALUATION_PAGE)} if node == EVALUATION else {}
