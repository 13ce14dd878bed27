"""Tell the team when a run fails."""

import dagster as dg

from assets.runner import RUNNER_TAG, describe_failures
from resources.home import HomeResource
from suggestry.notices import notify


@dg.run_failure_sensor(default_status=dg.DefaultSensorStatus.RUNNING)
def report_failures(context: dg.RunFailureSensorContext, home: HomeResource) -> None:
    """Sends the cause of a failed run to the webhook."""
    run, steps = context.dagster_run, context.get_step_failure_events()
    # With no failed step, the run's process died. With only failed checks, the gate has already spoken.
    cause = describe_failures(steps) if steps else context.failure_event.message
    if cause and RUNNER_TAG not in run.tags:
        with home.open() as opened:
            settings = opened.settings.notices
            text = f"The {run.job_name} run failed: {cause}\n{settings.ui_url.rstrip('/')}/runs/{run.run_id}"
            notify(opened.state, settings, f"run:{run.run_id}", text)
