"""The lake: write-once files. A file counts only once a transaction in the state database refers to it."""

import hashlib
import io
import secrets
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
import pyarrow as pa

from suggestry.errors import DamagedError
from suggestry.hashing import hash_frame
from suggestry.storage.formats import FORMATS
from suggestry.storage.objects import Folder, Objects

_BYTES_AT_A_TIME = 2**24


@dataclass(frozen=True)
class Stored:
    """A frame in the lake."""

    key: str
    hash: str
    """Of the rows, whatever the format."""
    rows: int
    checksum: str
    """SHA-256 of the file's bytes."""


@dataclass(frozen=True)
class Lake:
    objects: Objects
    cache: Path
    """This host's copies of the files that it maps."""

    def put(self, name: str, frame: pl.DataFrame) -> Stored:
        """Write a frame durably, under a new key made from `name`, whose suffix gives the format."""
        path = PurePosixPath(name)
        key = str(path.with_stem(f"{path.stem}-{secrets.token_hex(6)}"))
        with self.objects.create(key) as file:
            FORMATS[path.suffix].write(frame, pa.PythonFile(digesting := _Digesting(file), "w"))
        return Stored(key, hash_frame(frame), frame.height, digesting.digest.hexdigest())

    def read(self, stored: Stored) -> pl.DataFrame:
        with self.objects.open(stored.key) as file:
            data = file.read()
        self._require(stored, hashlib.sha256(data).hexdigest())
        return FORMATS[PurePosixPath(stored.key).suffix].read(data)

    def map(self, stored: Stored) -> pa.Table:
        """An Arrow file as a table that shares its memory with every other process here that maps it.

        What is mapped is a verified copy, so nothing that befalls the lake reaches a release that is being served.
        """
        copy = self.cache / stored.checksum
        if not Lake(Folder(self.cache), self.cache).is_sound(replace(stored, key=copy.name)):
            self._fetch(stored, copy)
        with pa.memory_map(str(copy)) as mapped:
            return pa.ipc.open_file(mapped).read_all()

    def verify(self, stored: Stored, take: Callable[[Any], object] = len) -> None:
        """Raise unless the file is there, byte for byte as it was written. `take` is given each piece of it."""
        digest = hashlib.sha256()
        with self.objects.open(stored.key) as file:
            while piece := file.read_buffer(_BYTES_AT_A_TIME):
                digest.update(piece)
                take(piece)
        self._require(stored, digest.hexdigest())

    def is_sound(self, stored: Stored) -> bool:
        try:
            self.verify(stored)
        except DamagedError:
            return False
        return True

    def copy_from(self, other: "Lake", stored: Stored) -> None:
        with self.objects.create(stored.key) as file:
            other.verify(stored, file.write)

    def keys(self) -> set[str]:
        return {key for key in self.objects.keys() if PurePosixPath(key).suffix in FORMATS}  # noqa: SIM118 (no mapping)

    def delete(self, keys: Collection[str]) -> None:
        for key in keys:
            self.objects.delete(key)

    def trim_cache(self, checksums: Collection[str]) -> None:
        """Keep only these. A process that has mapped another can go on using it."""
        for copy in self.cache.glob("*"):
            if copy.name.partition(".")[0] not in checksums:
                copy.unlink(missing_ok=True)

    def _fetch(self, stored: Stored, copy: Path) -> None:
        """The copy appears whole or not at all, so workers can share it."""
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError), tempfile.NamedTemporaryFile(dir=self.cache, prefix=f"{copy.name}.") as file:
            self.verify(stored, file.write)
            file.flush()
            Path(file.name).replace(copy)

    def _require(self, stored: Stored, checksum: str) -> None:
        if checksum != stored.checksum:
            raise DamagedError(
                f"{self.objects.url(stored.key)} has changed since it was written. `suggestry run` computes the latest "
                "candidate's files again, and any other file of the latest build once you delete it. An import or an "
                "earlier release needs a backup."
            )


class _Digesting(io.RawIOBase):
    def __init__(self, file: pa.NativeFile) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        written: int = self._file.write(data)
        return written
