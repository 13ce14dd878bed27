"""The sanity checks, on each model's output and on the candidate."""

from collections.abc import Iterator

import dagster as dg

from assets.runner import GATE
from checks.approval import GATE_SPEC, gate_result
from resources.home import HomeResource
from suggestry.artifacts.nodes import VALIDATED, WHO_TO_FOLLOW
from suggestry.pipeline.checking import inspect
from suggestry.releases.gate import required_checks
from suggestry.settings.site import Settings
from suggestry.validation.checks import CHECKS


def sanity_checks(settings: Settings) -> list[dg.AssetChecksDefinition]:
    return [
        _checks_on(asset, required_checks(asset, settings))
        for asset in (*settings.models, WHO_TO_FOLLOW.asset, VALIDATED.asset)
    ]


def _checks_on(asset: str, names: list[str]) -> dg.AssetChecksDefinition:
    specs = [
        dg.AssetCheckSpec(name, asset=asset, description=CHECKS[name].description, blocking=True) for name in names
    ]
    # The gate shares the candidate's step, because Dagster runs an asset's separate checks in no set order.
    specs += [GATE_SPEC] if asset == VALIDATED.asset else []

    @dg.multi_asset_check(name=f"{asset}_checks", specs=specs, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext, home: HomeResource) -> Iterator[dg.AssetCheckResult]:
        selected = {key.name for key in context.selected_asset_check_keys}
        with home.building() as build:
            wanted = [name for name in names if name in selected]
            for verdict in inspect(build, asset, wanted) if wanted else ():
                yield dg.AssetCheckResult(
                    check_name=verdict.check,
                    passed=verdict.passed,
                    description=verdict.detail,
                    metadata=verdict.measures,
                )
            if GATE in context.selected_asset_check_keys:
                yield gate_result(build.home)

    return checks
