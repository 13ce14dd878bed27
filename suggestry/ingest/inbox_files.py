"""The inbox's files, and whether each is still being written."""

import time
from pathlib import Path

from suggestry.data.tables import TABLES
from suggestry.home import Home

REPORT_SUFFIX = ".error.txt"
"""Added to the name of a refused file, for the file that gives the reason."""
SETTLING_SECONDS = 10
"""How long a file must go unchanged before it counts as fully written."""
_ABANDONED_SECONDS = 3_600
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")


def waiting_files(home: Home) -> list[Path]:
    """The files that are ready to be imported, oldest first."""
    found = [path for table in TABLES for path in home.folder("inbox", table).iterdir() if path.is_file()]
    changed = sorted((path.stat().st_mtime, path) for path in found if not _is_draft(path))
    return [path for _, path in changed if _age(path) >= SETTLING_SECONDS]


def is_being_written(path: Path) -> bool:
    """Whether replacing the file now could cut an upload short. A new file is watched for up to a second."""
    if path.parent.parent.name != "inbox":
        return False
    if _is_draft(path):
        return _age(path) < _ABANDONED_SECONDS
    changed = path.stat().st_mtime_ns
    time.sleep(max(0, 1 - _age(path)))
    return path.stat().st_mtime_ns != changed


def _is_draft(path: Path) -> bool:
    return path.name.startswith((".", "~")) or path.suffix in _UNFINISHED


def _age(path: Path) -> float:
    return abs(time.time() - path.stat().st_mtime)
