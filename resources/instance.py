"""The one Dagster instance of a home, which the command line, the UI and the daemon share."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import OperationalError

from suggestry.core.errors import StorageError, SuggestryError
from suggestry.site.home import Home

PROJECT = Path(__file__).parent.parent
"""Holds `dagster.yaml` and `workspace.yaml`, in a checkout and in an installed wheel alike."""
_DATABASE_VARIABLE = "SUGGESTRY_DAGSTER_DATABASE"
_INSTANCE_CLASS = """
# Makes the event log several times quicker on SQLite.
instance_class:
  module: resources.event_log
  class: Instance
"""
_ON_POSTGRESQL = f"""
# Follows `database` under [storage] in suggestry.toml.
storage:
  postgres:
    postgres_url:
      env: {_DATABASE_VARIABLE}
"""


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    try:
        with _instance(home) as instance:
            yield instance
    except SuggestryError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, OperationalError):  # Dagster may have wrapped it.
            cause = cause.__cause__
        if not isinstance(cause, OperationalError):
            raise
        problem = str(cause.orig).partition("\n")[0]
        # SQLite may report a full disk as an I/O error.
        room = (
            "" if home.storage.database else f". The disk has {shutil.disk_usage(home.path).free / 1e6:,.0f} MB free."
        )
        raise StorageError(f"The database of Dagster's run history failed: {problem}{room}") from error


def _instance(home: Home) -> dg.DagsterInstance:
    """Processes that are started afterwards inherit the database's URL, which so stays out of Dagster's files."""
    folder, database = home.folder("dagster"), home.storage.database
    if database:
        _ = home.state  # Which says what is wrong at once, where Dagster would retry for a minute.
        os.environ[_DATABASE_VARIABLE] = database.get_secret_value().replace("://", "+psycopg2://", 1)
    with FileLock(folder / "setup.lock"):
        path = folder / "dagster.yaml"
        found = path.read_text() if path.exists() else ""
        wanted = (found or (PROJECT / "dagster.yaml").read_text()).replace(_ON_POSTGRESQL, "")
        wanted += _INSTANCE_CLASS * ("instance_class" not in wanted)
        if (wanted := wanted + _ON_POSTGRESQL * bool(database)) != found:
            path.with_suffix(".new").write_text(wanted)
            path.with_suffix(".new").replace(path)
        return dg.DagsterInstance.from_config(str(folder))
