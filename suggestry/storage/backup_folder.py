"""What a backup's folder holds."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
from sqlalchemy import select

from suggestry.core.errors import SuggestryError
from suggestry.storage.eventlog.tombstones import (
    digests_in,
    keys_in,
    load_keys,
    load_tombstones,
    tombstones_of,
    with_key,
)
from suggestry.storage.lake import Lake
from suggestry.storage.objects import Folder
from suggestry.storage.schema import backups
from suggestry.storage.state import REVISION, State

logger = logging.getLogger(__name__)


class Label(msgspec.Struct):
    """The content of `backup.json`, which is written last."""

    format: str
    """The state database's revision."""
    site: str
    taken_at: datetime
    checksum: str
    """SHA-256 of the database file. The database holds the checksums of the lake's files."""


@dataclass(frozen=True)
class BackupFolder:
    path: Path

    @property
    def database(self) -> Path:
        """A SQLite file, even if the site is on PostgreSQL."""
        return self.path / "state.db"

    @property
    def lake(self) -> Lake:
        return Lake(Folder(self.path / "lake"), self.path / "cache")

    @property
    def settings(self) -> Path:
        return self.path / "settings"

    def checksum(self) -> str:
        with self.database.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def finish(self, label: Label) -> None:
        with Folder(self.path).create("backup.json") as file:
            file.write(msgspec.json.encode(label))

    def verified_label(self) -> Label:
        try:
            label = msgspec.json.decode((self.path / "backup.json").read_bytes(), type=Label)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            raise SuggestryError(f"{self.path} is not a backup, or it was never finished.") from None
        if label.format > REVISION:
            raise SuggestryError(f"A newer Suggestry wrote {self.path}. Upgrade to restore it.")
        if label.checksum != self.checksum():
            raise SuggestryError(f"{self.database} has changed since it was written, so nothing was restored.")
        return label

    def tombstones(self, keys: Sequence[str]) -> frozenset[str]:
        """The tombstones of users erased since the backup was taken. Unkeyed hashes get the first of `keys`."""
        digests = self._lines("erased") | {with_key(path.name, keys[0]) for path in self._unkeyed()}
        try:
            return tombstones_of(digests, {*keys, *self._lines("erased-keys")})
        except KeyError:
            raise SuggestryError(
                f"{self.path / 'erased'} cannot be read without its key, so nothing was restored. "
                "Copy `erased-keys/` too, from the backup that it came from."
            ) from None

    def add_tombstones(self, tombstones: frozenset[str], key: str) -> None:
        """Record erasures with their keys, which the backup's database may lack. Unkeyed hashes get `key`."""
        unkeyed = self._unkeyed()
        tombstones |= tombstones_of((with_key(path.name, key) for path in unkeyed), [key])
        self._add_lines("erased-keys", keys_in(tombstones))
        self._add_lines("erased", digests_in(tombstones))
        with suppress(OSError):  # An unkeyed file that stays does no harm to a restore.
            for path in unkeyed:
                path.unlink()

    def _unkeyed(self) -> list[Path]:
        """Format 0003 has an empty file for each user, named by their hash."""
        return list(self.path.glob("erased/" + "[0-9a-f]" * 32))

    def _lines(self, folder: str) -> set[str]:
        """The lines of a folder's files. A last line that a crash cut short is left out."""
        return {line for path in self.path.glob(f"{folder}/*.txt") for line in path.read_text().split("\n")[:-1]}

    def _add_lines(self, folder: str, lines: Iterable[str]) -> None:
        """Write new lines to a file named by its content, so that two backups' folders can be merged by copying."""
        if content := "".join(f"{line}\n" for line in sorted(set(lines) - self._lines(folder))).encode():
            with Folder(self.path).create(f"{folder}/{hashlib.sha256(content).hexdigest()[:16]}.txt") as file:
                file.write(content)


def tell_backups(state: State) -> None:
    """Record the site's erasures in each backup, so that they hold even if it is restored to a new home."""
    with state.read() as db:
        tombstones, keys, paths = load_tombstones(db), load_keys(db), db.scalars(select(backups.c.path)).all()
    for folder in (BackupFolder(Path(path)) for path in paths if Path(path, "backup.json").exists()):
        try:
            folder.add_tombstones(tombstones, keys[0])
        except SuggestryError as error:
            logger.warning("A backup could not be told of the erasure. %s", error)
