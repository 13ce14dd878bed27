"""A build's Dagster assets, derived from the tasks in `suggestry.pipeline.graph`."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import dagster as dg

from assets.descriptions import descriptions
from assets.links import EVALUATION_PAGE, gate_links
from assets.materializations import log_materializations
from assets.metadata import DATA_VERSION, result_metadata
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
    WHO_TO_FOLLOW.asset: "who_to_follow",
    VALIDATED.asset: "gate",
}


class Only(dg.Config):
    nodes: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """Each as `asset/partition`. These are computed in place of the run's partitions, which can only be a range."""


def build_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    """Assets with the same partitions share one step, so that a hundred partitions cost one start-up."""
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
    return [(_partitioned if own[0].partitions_def else _whole)(step, own, specs) for step, own in steps.items()]


def _nearest_parents(tasks: list[Task]) -> dict[str, list[str]]:
    """Each asset's inputs, less those that it also reaches through another. The order holds, with far fewer arrows."""
    parents: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        parents[task.node.asset].update(node.asset for node in task.upstream)

    @cache
    def beyond(asset: str) -> set[str]:
        return {further for parent in parents[asset] for further in parents[parent] | beyond(parent)}

    return {asset: sorted(parents[asset] - beyond(asset)) for asset in parents}


def _partitioned(step: str, own: list[dg.AssetSpec], specs: Specs) -> dg.AssetsDefinition:
    @dg.multi_asset(name=step, specs=own, can_subset=True, backfill_policy=dg.BackfillPolicy.single_run())
    def compute(context: dg.AssetExecutionContext, config: Only, home: HomeResource) -> Any:
        if config.nodes:
            with home.building() as build:
                for committed in build.compute_all([Node(*name.split("/")) for name in config.nodes]):
                    log_materializations(context, [_event(specs, *each, computed=True) for each in committed.items()])
            return
        assets, keys = {key.to_user_string() for key in context.selected_asset_keys}, set(context.partition_keys)
        with home.building() as build:
            each = list(_refresh(context, build, specs, lambda node: node.asset in assets and node.partition in keys))
        # Steps downstream wait for these results. They stamp all partitions alike, so each one's own comes after them.
        yield from (dg.MaterializeResult(asset_key=spec.key) for spec in own if spec.key in context.selected_asset_keys)
        log_materializations(context, each)

    return compute


def _whole(step: str, own: list[dg.AssetSpec], specs: Specs) -> dg.AssetsDefinition:
    node = Node(step)

    @dg.multi_asset(name=step, specs=own)
    def compute(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        is_whole_build = node == VALIDATED and RUNNER_TAG not in context.run.tags  # As `suggestry run` makes one.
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
        ancestors = ((node, result) for node, result in committed.items() if not is_selected(node))
        log_materializations(context, [_event(specs, *each, computed=True) for each in ancestors])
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
