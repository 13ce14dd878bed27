"""The folder that holds everything of one site's."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from suggestry.storage.lake import Lake
from suggestry.storage.state import State

if TYPE_CHECKING:
    from suggestry.settings import Settings

HOME_VARIABLE = "SUGGESTRY_HOME"

logger = logging.getLogger(__name__)


class Home:
    """Nothing is made on disk until it is needed. Settings are read once: make a new `Home` to read them again."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path or os.environ.get(HOME_VARIABLE) or "suggestry-home").expanduser().resolve()
        self.lake = Lake(self.path / "lake")

    @cached_property
    def settings(self) -> "Settings":
        from suggestry.settings import load_settings  # Imports every model, which API workers have no use for.

        return load_settings(self.path / "suggestry.toml")

    @cached_property
    def state(self) -> State:
        return State(self.folder() / "state.db")

    def folder(self, *names: str) -> Path:
        """A folder in the home, made if need be. A new home is private, since it holds what people read."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder := self.path.joinpath(*names)).mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held by whatever writes to the lake or deletes from it. A thread that holds it may take it again."""
        lock = self._build_lock()
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another import or build in %s to finish.", self.path)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        """Whether another thread or process holds the lock."""
        try:
            with self._build_lock().acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _build_lock(self) -> BaseFileLock:
        return FileLock(self.folder() / "build.lock", is_singleton=True)
