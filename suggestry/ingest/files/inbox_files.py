"""The inbox's files: where each was dropped, and whether it is still being written."""

import time
from pathlib import Path
from typing import NamedTuple

from suggestry.data.tables import TABLES
from suggestry.site.home import Home

REPORT_SUFFIX = ".error.txt"
"""Added to the name of a refused file, for the file that gives the reason."""
SETTLING_SECONDS = 10
"""How long a file must go unchanged before it counts as fully written."""
DONE, REFUSED = "done", "refused"
REPLACE, FORCE_REPLACE = "replace", "force-replace"
"""Folders within a table's, which stand for `--replace` and `--replace --force`."""
_ABANDONED_SECONDS = 3_600
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


class Dropped(NamedTuple):
    """A file, or a folder of parts."""

    path: Path
    table: str | None
    """None if it lies beside the tables' folders."""
    mode: str = ""


def waiting_files(home: Home) -> list[Dropped]:
    """What is ready to be imported, oldest first."""
    found = [Dropped(path, None) for path in _entries(home.folder("inbox"), *TABLES, DONE, REFUSED)]
    for table in TABLES:
        found += [Dropped(path, table) for path in _entries(home.folder("inbox", table), REPLACE, FORCE_REPLACE)]
        for mode in (REPLACE, FORCE_REPLACE):
            found += [Dropped(path, table, mode) for path in _entries(home.path / "inbox" / table / mode)]
    return sorted((each for each in found if _is_finished(each.path)), key=lambda each: _time_and_path(each.path))


def files_of(path: Path) -> list[Path]:
    """A file itself, or all of those in a folder."""
    return [each for each in (path, *sorted(path.rglob("*"))) if each.is_file()]


def is_waiting(path: Path) -> bool:
    """Whether a file in the inbox has yet to be imported or refused."""
    return not any(folder.name in (DONE, REFUSED) and folder.parent.name == "inbox" for folder in path.parents)


def is_being_written(path: Path) -> bool:
    """Whether replacing the file now could cut an upload short. A new file is watched for up to a second."""
    if not is_waiting(path):
        return False
    if is_draft(path):
        return _age(path) < _ABANDONED_SECONDS
    changed = path.stat().st_mtime_ns
    time.sleep(max(0, 1 - _age(path)))
    return path.stat().st_mtime_ns != changed


def _entries(folder: Path, *but: str) -> list[Path]:
    return [path for path in folder.glob("*") if path.name not in but and not is_draft(path)]


def _is_finished(path: Path) -> bool:
    try:
        files = files_of(path)
        return bool(files) and all(each.suffix not in _UNFINISHED and _age(each) >= SETTLING_SECONDS for each in files)
    except FileNotFoundError:  # Its upload has just renamed it.
        return False


def _time_and_path(path: Path) -> tuple[float, Path]:
    return path.stat().st_mtime, path


def is_draft(path: Path) -> bool:
    return path.name.startswith((".", "~")) or path.suffix in _UNFINISHED


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)
