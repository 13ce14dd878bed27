"""The one Dagster instance of a home, which the command line, the UI and the daemon share."""

import shutil
from pathlib import Path

import dagster as dg
from filelock import FileLock

from suggestry.home import Home

PROJECT = Path(__file__).parent.parent
"""Holds `dagster.yaml` and `workspace.yaml`, in a checkout and in an installed wheel alike."""


def open_instance(home: Home) -> dg.DagsterInstance:
    folder = home.folder("dagster")
    with FileLock(folder / "setup.lock"):
        if not (folder / "dagster.yaml").exists():
            shutil.copyfile(PROJECT / "dagster.yaml", folder / "dagster.yaml")
        return dg.DagsterInstance.from_config(str(folder))
