"""Checkpoints of the live state, so that a worker's start costs the same however long the log has grown.

They are a cache and no stored format: each is used only by the code that wrote it, and a faulty one is deleted.
Each is a zip file for the sake of its checksum. Its one member, a pickle, is named after the log that it came from.
"""

import logging
import pickle
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from filelock import BaseFileLock, Timeout

from suggestry.bundle.release import Release
from suggestry.core.formats import replacing
from suggestry.recommend.live.state import LiveState
from suggestry.storage.artifacts.code import hash_code
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.log import name_of_log

ENTRIES_BETWEEN = 100_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoints:
    """The latest checkpoint of one release, in a folder that the host's workers share."""

    folder: Path
    lock: BaseFileLock
    """An erasure holds it to delete checkpoints, so it cannot miss one that is being written."""
    release: Release
    rewrite: int
    """The log's last rewrite when the release was opened. After another, no checkpoint is loaded or saved."""

    def load(self, db: Direct) -> LiveState | None:
        if not (saved := self._saved()):
            return None
        offset, path = max(saved.items())
        try:
            return self._read(path, name_of_log(db, self.rewrite, offset))
        except Exception as error:
            logger.warning("A checkpoint is of no use, so the log is replayed: %s", type(error).__name__)
            path.unlink(missing_ok=True)
            return None

    def save_if_due(self, live: LiveState, db: Direct) -> None:
        if live.offset - max([self.release.log_offset, *self._saved()]) < ENTRIES_BETWEEN:
            return
        with suppress(Timeout), self.lock.acquire(blocking=False):  # Another worker may be writing one.
            if name := name_of_log(db, self.rewrite, live.offset):
                self._write(live, name)

    def _read(self, path: Path, log_name: str | None) -> LiveState:
        release = self.release

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return (lambda: release) if name == _the_release.__name__ else super().find_class(module, name)

        with ZipFile(path) as archive:
            if archive.namelist() != [log_name] or archive.testzip():
                raise BadZipFile
            with archive.open(archive.infolist()[0]) as member:
                live: LiveState = Unpickler(member).load()
        for user_id in live.erased:
            release.forget(user_id)
        return live

    def _write(self, live: LiveState, log_name: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (
            replacing(path := self.folder / f"{_code()}-{live.offset}") as file,
            ZipFile(file, "w") as archive,
            archive.open(log_name, "w", force_zip64=True) as member,
        ):
            pickler = pickle.Pickler(member, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = {Release: lambda _: (_the_release, ())}
            pickler.dump(live)
        for other in set(self.folder.glob("*")) - {path}:
            other.unlink(missing_ok=True)

    def _saved(self) -> dict[int, Path]:
        """The checkpoints that this code wrote, by offset."""
        return {int(path.name.partition("-")[2]): path for path in self.folder.glob(f"{_code()}-*")}


@cache
def _code() -> str:
    return hash_code(__name__)


def _the_release() -> None:
    """Stands in a checkpoint for the release, whose files are mapped and not copied."""
