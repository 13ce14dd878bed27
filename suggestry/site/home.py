"""The home: the folder with one site's settings, and the way to its lake and its database."""

import logging
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from suggestry.core.errors import StorageError, SuggestryError
from suggestry.core.settings_file import S, read_settings
from suggestry.storage.claims import claim_lake
from suggestry.storage.lake import Lake
from suggestry.storage.objects import Bucket, Folder
from suggestry.storage.settings import StorageSettings
from suggestry.storage.sqlite import Sqlite
from suggestry.storage.state import State

if TYPE_CHECKING:
    from suggestry.site.settings import Settings

HOME_VARIABLE = "SUGGESTRY_HOME"

logger = logging.getLogger(__name__)


class Home:
    """One site's settings and stores, opened on first use. Settings are cached, so make a new `Home` to reread them."""

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = Path(path or os.environ.get(HOME_VARIABLE) or "suggestry-home").expanduser().resolve()
        self.settings_file = self.path / "suggestry.toml"

    @cached_property
    def settings(self) -> "Settings":
        from suggestry.site.settings import load_settings  # Imports every model, which API workers have no use for.

        return load_settings(self.settings_file)

    def exists(self) -> bool:
        """Whether the folder is already a home: it has a settings file or a SQLite database."""
        return self.settings_file.exists() or (self.path / "state.db").exists()

    def section(self, table: str, kind: type[S]) -> S:
        """One table of the settings, read afresh from the file."""
        return read_settings(self.settings_file, kind, table)

    @cached_property
    def storage(self) -> StorageSettings:
        return self.section("storage", StorageSettings)

    @cached_property
    def lake(self) -> Lake:
        objects = Bucket(self.storage.lake) if self.storage.lake else Folder(self.path / "lake")
        return Lake(objects, self.folder() / "cache" / "releases")

    @cached_property
    def state(self) -> State:
        if not self.storage.database:
            return State(Sqlite(self.folder() / "state.db"))
        try:
            from suggestry.storage.postgres import Postgres
        except ImportError as error:
            raise SuggestryError(f"PostgreSQL needs Suggestry's `postgres` extra: {error}.") from error
        return State(Postgres(self.storage.database.get_secret_value()))

    def folder(self, *names: str) -> Path:
        """A folder in the home, made if need be."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._make_private()
        (folder := self.path.joinpath(*names)).mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def lock(self) -> Iterator[None]:
        """The re-entrant build lock, held by whatever writes to the lake or deletes from it."""
        lock = self._build_lock()
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another import or build in %s to finish.", self.path)
            lock.acquire()
        with ExitStack() as held:
            held.callback(lock.release)
            if lock.lock_counter == 1:
                held.enter_context(self.state.database.lock_out_other_hosts())
                self._claim_lake()
            yield
            if lock.lock_counter == 1:
                # The work is already committed, and the lock's next holder claims the lake anyway.
                with suppress(StorageError):
                    self._claim_lake()

    def is_locked(self) -> bool:
        """Whether another thread or process holds the lock."""
        try:
            with self._build_lock().acquire(blocking=False):
                return False
        except Timeout:
            return True

    def _make_private(self) -> None:
        """Close the home to other accounts. It holds what people read, and the secret that signs links."""
        mode = stat.S_IMODE(self.path.stat().st_mode)
        # A setgid folder is shared with its group on purpose.
        outsiders = stat.S_IRWXO if mode & stat.S_ISGID else stat.S_IRWXO | stat.S_IRWXG
        if not mode & outsiders:
            return
        if not mode & stat.S_ISVTX:  # A sticky folder, such as /tmp, is shared and must stay open.
            with suppress(OSError):
                self.path.chmod(mode & ~outsiders)
                logger.warning("Other users could read %s, so it has been closed to them.", self.path)
                return
        raise SuggestryError(
            f"Other users can read {self.path}, and it is not Suggestry's to close. Have its owner run `chmod go-rwx` "
            f"on it, or set {HOME_VARIABLE} to a folder of your own."
        )

    def _claim_lake(self) -> None:
        with self.state.read() as db:
            claim_lake(db, self.lake)

    def _build_lock(self) -> BaseFileLock:
        return FileLock(self.folder() / "build.lock", is_singleton=True)
