"""Every use of a private name of Dagster's. None has a public equal, so pyproject.toml pins Dagster exactly."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from starlette.applications import Starlette

DAEMON_MODULE = "dagster._daemon"


def check_target(materialization: dg.EventLogRecord) -> AssetCheckEvaluationTargetMaterializationData:
    """What ties a check's result to the materialization that it judged."""
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=materialization.storage_id, run_id=materialization.run_id, timestamp=materialization.timestamp
    )


def shown_checks(instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]) -> list[dg.AssetCheckEvaluation]:
    """The results that the UI shows for these checks. A check that its latest run skipped has none."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys).values()
    return [each.evaluation for each in records if isinstance(each.evaluation, dg.AssetCheckEvaluation)]


def delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """Delete a run, and the empty file that Dagster leaves of it on SQLite."""
    instance.delete_run(run_id)
    if isinstance(events := instance.event_log_storage, SqliteEventLogStorage):
        for suffix in ("", "-wal", "-shm"):
            Path(events.path_for_shard(run_id) + suffix).unlink(missing_ok=True)


@contextmanager
def web_app(instance: dg.DagsterInstance, workspace: Path) -> Iterator[Starlette]:
    """Dagster's UI as an app that pages can be added to."""
    # Imported here, so that a build does not wait for the web server to load.
    from dagster_webserver.app import create_app_from_workspace_process_context

    target = WorkspaceFileTarget([str(workspace)])
    with WorkspaceProcessContext(instance, target, version=dg.__version__) as context:
        yield create_app_from_workspace_process_context(context)
