"""The asset checks: the sanity checks on each model's output and on the candidate, and the gate that sums them up."""

from typing import Any

import dagster as dg

from assets.verdicts import GATE, evaluation, gate_verdict, latest_materialization
from resources.home import HomeResource
from suggestry.data.cuts import SERVE
from suggestry.pipeline.checking import inspect, stored_verdicts
from suggestry.pipeline.notices import announce
from suggestry.releases.gate import gate_state, required_checks
from suggestry.releases.validation.checks import CHECKS
from suggestry.site.settings import Settings
from suggestry.storage.artifacts.nodes import VALIDATED, WHO_TO_FOLLOW, Node

_GATE_SPEC = dg.AssetCheckSpec(
    GATE.name,
    asset=GATE.asset_key,
    blocking=True,
    description="No sanity check blocks the candidate, and a person has approved.",
)


def sanity_checks(settings: Settings) -> list[dg.AssetChecksDefinition]:
    nodes = [*(Node(model, SERVE) for model in settings.models), WHO_TO_FOLLOW, VALIDATED]
    return [_checks_on(node, required_checks(node.asset, settings)) for node in nodes]


def _checks_on(node: Node, names: list[str]) -> dg.AssetChecksDefinition:
    """One step with a node's checks. Only the gate blocks, since waiving a failed check needs a candidate."""
    scope = f" It judges the `{SERVE}` cut only." if node.partition else ""
    specs = [dg.AssetCheckSpec(name, asset=node.asset, description=CHECKS[name].description + scope) for name in names]
    # The gate shares the candidate's step, because Dagster runs an asset's separate checks in no set order.
    specs += [_GATE_SPEC] if node == VALIDATED else []

    @dg.multi_asset_check(name=f"{node.asset}_checks", specs=specs, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext, home: HomeResource) -> Any:
        step, target = context.op_execution_context, latest_materialization(context.instance, Node(node.asset))
        is_by_cut = node.partition and (step.has_partition_key or step.has_partition_key_range)
        selected = {key.name for key in context.selected_asset_check_keys}
        with home.building() as build:
            if is_by_cut and SERVE not in step.partition_keys:  # With no results, the UI would show them as skipped.
                verdicts = [each for each in stored_verdicts(build, node.asset) if each.check in selected]
            else:
                wanted = [name for name in names if name in selected]
                verdicts = inspect(build, node.asset, wanted) if wanted else []
            if GATE in context.selected_asset_check_keys:
                with build.home.state.read() as db:
                    current = gate_state(db, build.home.settings)
                announce(build.home)
                verdicts.append(gate_verdict(current))
        yield from (evaluation(verdict, target) for verdict in verdicts)

    return checks
