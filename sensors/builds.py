"""What starts a run: something out of date, a file in the inbox, or the time of day."""

import dagster as dg

from assets.click_through import click_through_job
from assets.runner import BUILD_JOB, BuildConfig
from sensors.polling import polling_sensor
from suggestry.ingest.files.inbox import INBOX
from suggestry.pipeline.lifecycle import urgent_work
from suggestry.site.home import Home
from suggestry.storage.artifacts.code import forget_changed_code

_LATEST = dg.RunConfig(ops={"bring_up_to_date": BuildConfig(latest=True)})


def _out_of_date(home: Home) -> list[object]:
    forget_changed_code()
    return urgent_work(home)


def build_when_out_of_date(home: Home) -> dg.SensorDefinition:
    return polling_sensor(
        home,
        "build_when_out_of_date",
        "Starts a build after an import, or a change to the settings, the code or an asset. "
        "Articles from polled feeds wait for the daily build.",
        _out_of_date,
        job_name=BUILD_JOB,
        seconds=60,
        idle="Nothing needs a build before the daily one, or there is no data yet.",
    )


def import_inbox(home: Home) -> dg.SensorDefinition:
    return polling_sensor(
        home,
        f"import_{INBOX.name}",
        "Imports the files dropped in the home's inbox/events, items, users and follows, and then builds.",
        INBOX.pending,
        job_name=BUILD_JOB,
        seconds=30,
        idle="The inbox is empty.",
        run_config=_LATEST,
    )


def daily_build(hour: int) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="daily_build",
        description="Takes in the latest data and builds, once a day. It also retries a build that failed.",
        job_name=BUILD_JOB,
        cron_schedule=f"0 {hour} * * *",
        execution_timezone="UTC",
        run_config=_LATEST,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


daily_click_through = dg.ScheduleDefinition(
    name="daily_click_through",
    description="Keeps the click-through totals, just after each UTC day ends.",
    job=click_through_job,
    cron_schedule="10 0 * * *",
    execution_timezone="UTC",
    default_status=dg.DefaultScheduleStatus.RUNNING,
)
