"""Assets whose body is the library's step of the same name."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from assets.metadata import outcome
from resources.home import HomeResource
from suggestry.artifacts.nodes import Node
from suggestry.artifacts.results import Result


class Only(dg.Config):
    nodes: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """Each as `asset/partition`. These are computed in place of the run's partitions, which can only be a range."""


def partitioned_assets(partitions: dg.DynamicPartitionsDefinition, specs: list[dg.AssetSpec]) -> dg.AssetsDefinition:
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


def whole_asset(
    spec: dg.AssetSpec, links: Callable[[Result], dict[str, Any]] = lambda result: {}
) -> dg.AssetsDefinition:
    """An asset with no partitions. `links` gives more metadata for a result."""
    name = spec.key.to_user_string()

    @dg.multi_asset(name=name, specs=[spec])
    def compute(context: dg.AssetExecutionContext, home: HomeResource) -> dg.MaterializeResult[Any]:
        with home.building() as build:
            result = build.compute(Node(name), context.run.run_id)
        shown = links(result) | outcome(context, name, result)
        return dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(result.hash))

    return compute
