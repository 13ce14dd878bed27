"""Publish what has been approved, and keep the UI's checks and the team in step with the gate."""

import dagster as dg

from assets.release import publish_job
from assets.verdicts import show_verdicts
from resources.home import HomeResource
from suggestry.pipeline.notices import announce
from suggestry.releases.gate import Status, current_candidate, gate_state
from suggestry.releases.history import History
from suggestry.site.home import Home
from suggestry.storage.artifacts.code import forget_changed_code


def publishing_sensor(home: Home) -> dg.SensorDefinition:
    """Like a `polling_sensor`, it takes no resource, so that its frequent ticks are cheap."""

    @dg.sensor(job=publish_job, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
    def publish_when_approved() -> dg.RunRequest | dg.SkipReason:
        """Publishes the current candidate once it has passed the gate."""
        forget_changed_code()
        with HomeResource(path=str(home.path)).open() as opened, opened.state.read() as db:
            if not current_candidate(db):
                return dg.SkipReason("There is no candidate yet.")
            current, switches = gate_state(db, opened.settings), len(History.load(db).switches)
        if current.status is not Status.APPROVED:
            return dg.SkipReason(current.summary)
        # Dagster never runs a key twice, even after a failure, so each approval has a key of its own.
        approval = current.approval.id if current.approval else f"automatic after {switches}"
        return dg.RunRequest(run_key=f"{current.candidate}: approval {approval}")

    return publish_when_approved


@dg.sensor(minimum_interval_seconds=60, default_status=dg.DefaultSensorStatus.RUNNING)
def show_checks(context: dg.SensorEvaluationContext, home: HomeResource) -> None:
    """Keeps the Checks tabs as the review page has them, when verdicts change with no run, as after a rollback."""
    forget_changed_code()
    with home.open() as opened:
        with opened.state.read() as db:
            if opened.is_locked() or not current_candidate(db):
                return
            current = gate_state(db, opened.settings)
        show_verdicts(context.instance, current)


@dg.sensor(minimum_interval_seconds=120, default_status=dg.DefaultSensorStatus.RUNNING)
def send_notices(home: HomeResource) -> None:
    """Sends the notices of releases that no run has sent: reminders, and those that the webhook did not take."""
    forget_changed_code()
    with home.open() as opened:
        if not opened.is_locked():
            announce(opened)
