"""The lake: write-once files. A file counts only once a transaction in the state database refers to it."""

import hashlib
import io
import re
import secrets
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl
import pyarrow as pa

from suggestry.core.errors import DamagedError, StorageError
from suggestry.core.hashing import hash_frame
from suggestry.storage.objects import Folder, MissingError, Objects

CLAIM_PREFIX = "site-"
_LEASE = "lease"
_OUR_NAME = re.compile(r"-[0-9a-f]{12}\.(parquet|avro|arrow)$")
_BYTES_AT_A_TIME = 2**24


@dataclass(frozen=True)
class Stored:
    """A frame in the lake."""

    key: str
    hash: str
    """A hash of the rows, which is the same in every format."""
    rows: int
    checksum: str
    """SHA-256 of the file's bytes."""


@dataclass(frozen=True)
class Lake:
    objects: Objects
    cache: Path
    """This host's copies of the files that it maps."""
    lease: bytes | None = None
    """If set, `put` works only while the lake still holds this lease. See `leased`."""

    def put(self, name: str, frame: pl.DataFrame) -> Stored:
        """Write a frame durably, under a new key made from `name`, which ends in .parquet, .avro or .arrow."""
        path = PurePosixPath(name)
        key = str(path.with_stem(f"{path.stem}-{secrets.token_hex(6)}"))
        with self.objects.create(key) as file:
            _write(frame, pa.PythonFile(digesting := _Digesting(file), "w"), path.suffix)
        # Checked after the write: a file is either seen by whoever ends the lease, or deleted here.
        if self.lease and self.lease != self._current_lease():
            self.objects.delete(key)
            raise StorageError("The build that asked for this file has ended.")
        return Stored(key, hash_frame(frame), frame.height, digesting.digest.hexdigest())

    def leased(self) -> "Lake":
        """This lake, for processes that may outlive the build lock. They can add files only until `end_lease`."""
        with self.objects.create(_LEASE) as file:
            file.write(lease := secrets.token_bytes())
        return replace(self, lease=lease)

    def end_lease(self) -> None:
        self.objects.delete(_LEASE)

    def read(self, stored: Stored) -> pl.DataFrame:
        with self.objects.open(stored.key) as file:
            data = file.read()
        self._require(stored, hashlib.sha256(data).hexdigest())
        return _read(data, PurePosixPath(stored.key).suffix)

    def map(self, stored: Stored) -> pa.Table:
        """An Arrow file as a table that shares its memory with every other process here that maps it.

        What is mapped is a verified copy, so nothing that befalls the lake reaches a release that is being served.
        """
        copy = self.cache / stored.checksum
        if not Lake(Folder(self.cache), self.cache).is_sound(replace(stored, key=copy.name)):
            self._fetch(stored, copy)
        with pa.memory_map(str(copy)) as mapped:
            return pa.ipc.open_file(mapped).read_all()

    def verify(self, stored: Stored) -> None:
        """Raise unless the file is there, byte for byte as it was written."""
        for _ in self._pieces(stored):
            pass

    def is_sound(self, stored: Stored) -> bool:
        try:
            self.verify(stored)
        except DamagedError:
            return False
        return True

    def copy_from(self, other: "Lake", stored: Stored) -> None:
        with self.objects.create(stored.key) as file:
            for piece in other._pieces(stored):
                file.write(piece)

    def keys(self) -> set[str]:
        """The keys of the files that `put` has written. Another site's lake inside this one is left out."""
        found = self.objects.keys()
        others = tuple(key.rpartition(CLAIM_PREFIX)[0] for key in found if re.search(f"/{CLAIM_PREFIX}[0-9a-f]+$", key))
        return {key for key in found if _OUR_NAME.search(key) and not key.startswith(others)}

    def delete(self, keys: Collection[str]) -> None:
        for key in keys:
            self.objects.delete(key)

    def trim_cache(self, checksums: Collection[str]) -> None:
        """Delete the cached copies that have other checksums. A process that has mapped one can go on using it."""
        for copy in self.cache.glob("*"):
            if copy.name.partition(".")[0] not in checksums:
                copy.unlink(missing_ok=True)

    def _current_lease(self) -> bytes | None:
        with suppress(MissingError), self.objects.open(_LEASE) as file:
            return bytes(file.read())
        return None

    def _pieces(self, stored: Stored) -> Iterator[pa.Buffer]:
        """The file's bytes in pieces. After the last piece, this raises if the checksum is wrong."""
        digest = hashlib.sha256()
        with self.objects.open(stored.key) as file:
            while piece := file.read_buffer(_BYTES_AT_A_TIME):
                digest.update(piece)
                yield piece
        self._require(stored, digest.hexdigest())

    def _fetch(self, stored: Stored, copy: Path) -> None:
        """Copy a file to the cache. The copy appears whole or not at all, so workers can share it."""
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError), tempfile.NamedTemporaryFile(dir=self.cache, prefix=f"{copy.name}.") as file:
            file.writelines(self._pieces(stored))
            file.flush()
            Path(file.name).replace(copy)

    def _require(self, stored: Stored, checksum: str) -> None:
        if checksum != stored.checksum:
            raise DamagedError(
                f"{self.objects.url(stored.key)} has changed since it was written. `suggestry run` computes the latest "
                "candidate's files again, and any other file of the latest build once you delete it. An import or an "
                "earlier release needs a backup."
            )


def _write(frame: pl.DataFrame, file: pa.NativeFile, suffix: str) -> None:
    if suffix == ".arrow":  # One uncompressed batch, so that a memory map of the file is the table.
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest()).combine_chunks()
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)
        return
    encoded = io.BytesIO()
    if suffix == ".avro":  # polars writes no zoned time to Avro, and cannot read a compressed file with no rows.
        naive = frame.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.replace_time_zone(None)).rechunk()
        naive.write_avro(encoded, compression="snappy" if frame.height else "uncompressed", name="Row")
    else:
        frame.write_parquet(encoded)
    file.write(encoded.getbuffer())


def _read(data: bytes, suffix: str) -> pl.DataFrame:
    if suffix == ".arrow":  # Numeric columns stay in `data`, with no copy.
        return pl.DataFrame(pa.ipc.open_file(data).read_all())
    if suffix == ".avro":  # Every time in the lake is UTC.
        return pl.read_avro(io.BytesIO(data)).with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC"))
    return pl.read_parquet(data)


class _Digesting(io.RawIOBase):
    """A file that hashes what is written to it."""

    def __init__(self, file: pa.NativeFile) -> None:
        self._file, self.digest = file, hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.digest.update(data)
        written: int = self._file.write(data)
        return written
