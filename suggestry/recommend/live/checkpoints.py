"""Checkpoints of the live state, so that a worker's start costs the same however long the log has grown.

They are this host's cache and no stored format: one is used only by the code that wrote it, and may be deleted.
"""

import logging
import pickle
from functools import cache
from pathlib import Path
from typing import Any

from suggestry.bundle.release import Release
from suggestry.core.formats import replacing
from suggestry.recommend.live.state import LiveState
from suggestry.storage.artifacts.code import hash_code

ENTRIES_BETWEEN = 100_000

logger = logging.getLogger(__name__)


class Checkpoints:
    """The latest checkpoint of one release, in a folder that the host's workers share."""

    def __init__(self, folder: Path, release: Release) -> None:
        self._folder, self._release = folder, release

    def load(self) -> LiveState | None:
        if not (saved := self._saved()):
            return None
        release = self._release

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return (lambda: release) if name == _the_release.__name__ else super().find_class(module, name)

        try:
            with saved[max(saved)].open("rb") as file:
                live: LiveState = Unpickler(file).load()
        except Exception as error:
            logger.warning("A checkpoint is of no use, so the log is replayed: %s", type(error).__name__)
            return None
        for user_id in live.erased:
            release.forget(user_id)
        return live

    def save_if_due(self, live: LiveState) -> None:
        if live.offset - self._release.log_offset < ENTRIES_BETWEEN:
            return
        if live.offset - max(self._saved(), default=0) < ENTRIES_BETWEEN:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(path := self._folder / f"{_code()}-{live.offset}") as file:
            pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
            pickler.dispatch_table = {Release: lambda _: (_the_release, ())}
            pickler.dump(live)
        for other in set(self._folder.glob("*-*")) - {path}:
            other.unlink(missing_ok=True)

    def _saved(self) -> dict[int, Path]:
        """By offset."""
        found = (path for path in self._folder.glob("*-*") if path.name.startswith(_code()))
        return {int(path.name.partition("-")[2]): path for path in found}


@cache
def _code() -> str:
    return hash_code(__name__)


def _the_release() -> None:
    """Stands in a checkpoint for the release, whose files are mapped and not copied."""
