"""Wires the assets, checks, jobs and sensors together, for the home in `SUGGESTRY_HOME`."""

import warnings

import dagster as dg

from assets.click_through import click_through, click_through_job
from assets.computed import build_assets
from assets.release import publish_job, published_release
from assets.runner import build_job
from assets.streams import stream_definitions
from checks.approval import decide_job
from checks.sanity import sanity_checks
from resources.home import HomeResource
from sensors.approval import publishing_sensor, send_notices, show_checks
from sensors.builds import build_when_out_of_date, daily_build, daily_click_through, import_inbox
from sensors.failures import report_failures
from sensors.sources import source_definitions
from suggestry.site.home import Home

# Single-run backfills are in beta, which is nothing that a user can act on.
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def pipeline(home: Home) -> dg.Definitions:
    """The assets and their checks: what the command line, the UI and the sensors all run."""
    return dg.Definitions(
        assets=[*build_assets(home.settings), published_release],
        asset_checks=sanity_checks(home.settings),
        resources={"home": HomeResource(path=str(home.path))},
        executor=dg.in_process_executor,
    )


def everything(home: Home) -> dg.Definitions:
    assets = pipeline(home)
    automation = dg.Definitions(
        assets=[click_through],
        jobs=[build_job(assets), decide_job, publish_job, click_through_job],
        sensors=[
            build_when_out_of_date(home),
            import_inbox(home),
            publishing_sensor(home),
            show_checks,
            send_notices,
            report_failures,
        ],
        schedules=[daily_build(home.settings.schedule.hour), daily_click_through],
    )
    return dg.Definitions.merge(assets, automation, stream_definitions(home), source_definitions(home))


@dg.definitions
def defs() -> dg.Definitions:
    return everything(Home())
