"""What a backup's folder holds."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec
from sqlalchemy import select

from suggestry.erasure.marks import load_marks
from suggestry.errors import SuggestryError
from suggestry.storage.lake import Lake
from suggestry.storage.objects import Folder
from suggestry.storage.schema import backups
from suggestry.storage.state import REVISION, State

logger = logging.getLogger(__name__)


class Label(msgspec.Struct):
    format: str
    """The state database's revision."""
    site: str
    taken_at: datetime
    checksum: str
    """SHA-256 of the database, which has those of the lake's files."""


@dataclass(frozen=True)
class BackupFolder:
    path: Path

    @property
    def database(self) -> Path:
        """SQLite, whichever database the site is on."""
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

    def marks(self) -> set[str]:
        """Of the users who have been erased since it was taken."""
        return {path.name for path in self.path.glob("erased/*")}

    def add_marks(self, marks: Iterable[str]) -> None:
        for mark in set(marks) - self.marks():
            with Folder(self.path).create(f"erased/{mark}"):
                pass


def tell_backups(state: State) -> None:
    """So that a backup keeps erased users out even when it is restored to a new home, which knows nothing of them."""
    with state.read() as db:
        marks, paths = load_marks(db), db.scalars(select(backups.c.path)).all()
    for folder in (BackupFolder(Path(path)) for path in paths if Path(path, "backup.json").exists()):
        try:
            folder.add_marks(marks)
        except SuggestryError as error:
            logger.warning("A backup could not be told of the erasure. %s", error)
