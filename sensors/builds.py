"""What starts a build: something out of date, a file in the inbox, or the time of day."""

import dagster as dg

from assets.jobs import BUILD_JOB, BuildConfig
from resources.home import HomeResource
from suggestry.artifacts.code import forget_code
from suggestry.artifacts.nodes import raw
from suggestry.core.hashing import hash_value
from suggestry.ingest.inbox_files import waiting_files
from suggestry.pipeline.build import Build
from suggestry.pipeline.lifecycle import pending_work

_LATEST = dg.RunConfig(ops={"bring_up_to_date": BuildConfig(latest=True)})


@dg.sensor(job_name=BUILD_JOB, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def build_when_out_of_date(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Starts a build after an import, or a change to the settings, the code or an asset."""
    forget_code()
    with home.open() as opened:
        if opened.is_locked():
            return dg.SkipReason("An import or a build is under way.")
        build = Build(opened)
        if not build.partitions(raw("events")):
            return dg.SkipReason("There are no events yet.")
        return _request_once(context, pending_work(build), idle="Everything is up to date.")


@dg.sensor(job_name=BUILD_JOB, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def import_inbox(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
    """Imports the files dropped in the home's inbox/events, items, users and follows, and then builds."""
    with home.open() as opened:
        if opened.is_locked():
            return dg.SkipReason("An import or a build is under way.")
        files: list[object] = [(str(path), path.stat().st_ctime) for path in waiting_files(opened)]
    return _request_once(context, files, idle="The inbox is empty.", run_config=_LATEST)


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


def _request_once(
    context: dg.SensorEvaluationContext, work: list[object], *, idle: str, run_config: dg.RunConfig | None = None
) -> dg.RunRequest | dg.SkipReason:
    """Ask for a run unless the last one was for the same work. A run key would also bar work that comes round again."""
    asked_before = context.cursor
    context.update_cursor(hash_value(work))
    if not work:
        return dg.SkipReason(idle)
    if context.cursor == asked_before:
        return dg.SkipReason("A build was started for this. If it failed, mend the cause or launch the build job.")
    return dg.RunRequest(run_config=run_config)
