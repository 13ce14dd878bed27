"""The one Dagster instance of a home, which the command line, the UI and the daemon share."""

import os
import re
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
_OLD_INSTANCE_CLASS = re.compile(
    r"(# Makes the event log.*\n)?^instance_class:(.*\n[ \t])*.*resources\.event_log.*(\n[ \t].*)*\n?", re.MULTILINE
)
"""Earlier versions added this entry to `dagster.yaml`, for a class that no longer exists."""
_ON_POSTGRESQL = f"""
# Follows `database` under [storage] in suggestry.toml.
storage:
  postgres:
    postgres_url:
      env: {_DATABASE_VARIABLE}
"""


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    """The home's instance. A failure of its database becomes a `StorageError`."""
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
    """Bring the home's `dagster.yaml` up to date, and open the instance.

    The database's URL goes in the environment, which child processes inherit, so that no file of Dagster's holds it.
    """
    folder, database = home.folder("dagster"), home.storage.database
    if database:
        _ = home.state  # Our connection fails at once with a clear error, where Dagster's would retry for a minute.
        os.environ[_DATABASE_VARIABLE] = database.get_secret_value().replace("://", "+psycopg2://", 1)
    with FileLock(folder / "setup.lock"):
        path = folder / "dagster.yaml"
        found = path.read_text() if path.exists() else ""
        own = (found or (PROJECT / "dagster.yaml").read_text()).replace(_ON_POSTGRESQL, "")
        if (wanted := _OLD_INSTANCE_CLASS.sub("", own) + (_ON_POSTGRESQL if database else "")) != found:
            path.with_suffix(".new").write_text(wanted)
            path.with_suffix(".new").replace(path)
        return dg.DagsterInstance.from_config(str(folder))
