"""A build's Dagster assets, derived from the tasks in `suggestry.pipeline.graph`."""

import inspect
from collections import defaultdict
from typing import Any

import dagster as dg

from assets.descriptions import descriptions
from assets.links import EVALUATION_PAGE, gate_links
from assets.metadata import materialized, outcome
from assets.partitions import CUTS, DAYS
from resources.home import HomeResource
from suggestry.artifacts.nodes import EVALUATION, VALIDATED, Node, filtered, raw
from suggestry.artifacts.results import Result
from suggestry.bundle.manifests import candidate_id
from suggestry.data.tables import TABLES
from suggestry.pipeline.graph import BY_DAY, outline
from suggestry.settings.site import Settings


class Only(dg.Config):
    nodes: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """Each as `asset/partition`. These are computed in place of the run's partitions, which can only be a range."""


def build_assets(settings: Settings) -> list[dg.AssetsDefinition]:
    """An asset that `descriptions` leaves out is described by its step's docstring."""
    tasks, described = outline(settings), {spec.key.to_user_string(): spec for spec in descriptions(settings.models)}
    tables = {stage(table) for table in TABLES for stage in (raw, filtered)}
    upstream: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        upstream[task.node.asset].update(node.asset for node in task.upstream)
    by_day, by_cut, whole = list[dg.AssetSpec](), list[dg.AssetSpec](), list[dg.AssetSpec]()
    for name, task in {task.node.asset: task for task in tasks}.items():
        spec = described.get(name) or dg.AssetSpec(name, description=inspect.getdoc(task.step.func))
        group = "tables" if name in tables else "models" if task.node.partition else "release"
        specs = by_day if name in BY_DAY else by_cut if task.node.partition else whole
        specs.append(spec.replace_attributes(deps=sorted(upstream[name]), group_name=group))
    return [_partitioned(DAYS, by_day), _partitioned(CUTS, by_cut), *map(_whole, whole)]


def _partitioned(partitions: dg.DynamicPartitionsDefinition, specs: list[dg.AssetSpec]) -> dg.AssetsDefinition:
    """Assets that share one step, named after their partitions, so that a hundred partitions cost one start-up."""

    @dg.multi_asset(
        name=partitions.name,
        specs=[spec.replace_attributes(partitions_def=partitions, skippable=True) for spec in specs],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def compute(context: dg.AssetExecutionContext, config: Only, home: HomeResource) -> Any:
        with home.building() as build:

            def materialize(node: Node) -> dg.AssetMaterialization:
                result = build.compute(node)
                shown, version = outcome(context, node.asset, result), {"dagster/data_version": result.hash}
                return dg.AssetMaterialization(node.asset, metadata=shown, partition=node.partition, tags=version)

            if config.nodes:
                yield from (materialize(Node(*name.split("/"))) for name in config.nodes)
                return
            selected, keys = context.selected_asset_keys, set(context.partition_keys)
            each = [
                materialize(node)
                for node in build.tasks
                if node.partition in keys and dg.AssetKey(node.asset) in selected
            ]
        # Steps downstream wait for these results. They stamp all partitions alike, so each one's own comes after them.
        yield from (dg.MaterializeResult(asset_key=spec.key) for spec in specs if spec.key in selected)
        yield from each

    return compute


def _whole(spec: dg.AssetSpec) -> dg.AssetsDefinition:
    node = Node(spec.key.to_user_string())

    @dg.multi_asset(name=node.asset, specs=[spec])
    def compute(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.building() as build:
            result = build.compute(node, context.run.run_id)
        return materialized(context, result, **_links(node, result))

    return compute


def _links(node: Node, result: Result) -> dict[str, Any]:
    if node == VALIDATED:
        return {"candidate": candidate_id(result), **gate_links(candidate_id(result))}
    return {"report": dg.MetadataValue.url(EVALUATION_PAGE)} if node == EVALUATION else {}
