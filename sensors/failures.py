"""Tell the team when a run fails."""

from datetime import UTC, datetime, timedelta

import dagster as dg

from assets.runner import RUNNER_TAG, describe_failures
from resources.home import HomeResource
from suggestry.storage.notices import is_wanted, notify

_REPORTED_FOR = timedelta(days=1)


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def report_failures(context: dg.SensorEvaluationContext, home: HomeResource) -> None:
    """Sends the cause of a failed run to the webhook, and keeps trying for a day."""
    lately = dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], updated_after=datetime.now(UTC) - _REPORTED_FOR)
    if not (runs := [run for run in context.instance.get_runs(lately) if RUNNER_TAG not in run.tags]):
        return
    with home.open() as opened:
        settings = opened.settings.notices
        for run in runs:
            key = f"run:{run.run_id}"
            if is_wanted(opened.state, settings, key) and (cause := _cause(context.instance, run)):
                text = f"The {run.job_name} run failed: {cause}\n{settings.ui_url.rstrip('/')}/runs/{run.run_id}"
                if not notify(opened.state, settings, key, text):
                    return


def _cause(instance: dg.DagsterInstance, run: dg.DagsterRun) -> str:
    """Why a run failed. It is empty if only checks failed, since the gate sends its own notice about those."""
    kinds = {dg.DagsterEventType.STEP_FAILURE, dg.DagsterEventType.RUN_FAILURE}
    events = [entry.get_dagster_event() for entry in instance.all_logs(run.run_id, of_type=kinds)]
    steps = [event for event in events if event.is_step_failure]
    # With no failed step, the run's process died.
    return describe_failures(steps) if steps else "\n".join(event.message or "" for event in events)
