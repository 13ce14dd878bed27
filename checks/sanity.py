"""The sanity checks, on each model's output and on the candidate."""

import warnings
from typing import Any

import dagster as dg

from assets.partitions import partitions_of
from assets.runner import GATE
from assets.verdicts import evaluation, latest_materialization
from checks.approval import GATE_SPEC, gate_result
from resources.home import HomeResource
from suggestry.data.cuts import SERVE
from suggestry.pipeline.checking import inspect
from suggestry.releases.gate import required_checks
from suggestry.releases.validation.checks import CHECKS
from suggestry.site.settings import Settings
from suggestry.storage.artifacts.nodes import VALIDATED, WHO_TO_FOLLOW, Node


def sanity_checks(settings: Settings) -> list[dg.AssetChecksDefinition]:
    nodes = [*(Node(model, SERVE) for model in settings.models), WHO_TO_FOLLOW, VALIDATED]
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):  # About partitioned checks.
        return [_checks_on(node, required_checks(node.asset, settings)) for node in nodes]


def _checks_on(node: Node, names: list[str]) -> dg.AssetChecksDefinition:
    """Only the gate blocks, on all of these: a reviewer needs a candidate before a failed check can be waived."""
    specs = [
        dg.AssetCheckSpec(
            name,
            asset=node.asset,
            description=CHECKS[name].description + (f" It judges the `{SERVE}` cut only." if node.partition else ""),
            partitions_def=partitions_of(node),
        )
        for name in names
    ]
    # The gate shares the candidate's step, because Dagster runs an asset's separate checks in no set order.
    specs += [GATE_SPEC] if node == VALIDATED else []

    @dg.multi_asset_check(name=f"{node.asset}_checks", specs=specs, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext, home: HomeResource) -> Any:
        step = context.op_execution_context
        is_partitioned = node.partition and (step.has_partition_key or step.has_partition_key_range)
        if is_partitioned and node.partition not in step.partition_keys:
            context.log.info(f"Only {node} is released, so only it is checked.")
            return
        selected = {key.name for key in context.selected_asset_check_keys}
        with home.building() as build:
            if wanted := [name for name in names if name in selected]:
                # An `AssetCheckResult` would name no partition in a run over several.
                target = latest_materialization(context.instance, node)
                yield from (evaluation(verdict, target) for verdict in inspect(build, node.asset, wanted))
            if GATE in context.selected_asset_check_keys:
                yield gate_result(build.home)

    return checks
