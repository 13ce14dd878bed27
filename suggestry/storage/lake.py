"""The lake: write-once files. A file counts only once a transaction in the state database refers to it."""

import hashlib
import os
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path, PurePosixPath

import polars as pl
import pyarrow as pa
from pyarrow import fs

from suggestry.errors import SuggestryError
from suggestry.hashing import hash_frame

_FILES = fs.LocalFileSystem(use_mmap=True)


@dataclass(frozen=True)
class Stored:
    """A frame in the lake."""

    key: str
    hash: str
    """Of the rows, whatever the format."""
    rows: int
    checksum: str
    """SHA-256 of the file's bytes."""


def _write_avro(frame: pl.DataFrame, file: BytesIO) -> None:
    # polars writes no zoned time to Avro. Every time in the lake is UTC.
    naive = frame.with_columns(pl.col(pl.Datetime("us", "UTC")).dt.replace_time_zone(None))
    # It cannot read back a compressed file that has no rows.
    naive.rechunk().write_avro(file, compression="snappy" if frame.height else "uncompressed", name="Row")


def _read_avro(data: bytes) -> pl.DataFrame:
    return pl.read_avro(BytesIO(data)).with_columns(pl.col(pl.Datetime).dt.replace_time_zone("UTC"))


def _write_arrow(frame: pl.DataFrame, file: BytesIO) -> None:
    # One uncompressed batch, so that a memory map of the file is the table.
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest()).combine_chunks()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)


_WRITERS: dict[str, Callable[[pl.DataFrame, BytesIO], object]] = {
    ".parquet": pl.DataFrame.write_parquet,
    ".avro": _write_avro,
    ".arrow": _write_arrow,
}
_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".parquet": pl.read_parquet,
    ".avro": _read_avro,
    ".arrow": pl.read_ipc,
}


@dataclass(frozen=True)
class Lake:
    root: Path

    def put(self, name: str, frame: pl.DataFrame) -> Stored:
        """Write a frame durably, under a new key made from `name`, whose suffix gives the format."""
        path = PurePosixPath(name)
        key = str(path.with_stem(f"{path.stem}-{secrets.token_hex(6)}"))
        _WRITERS[path.suffix](frame, encoded := BytesIO())
        target = self.root / key
        _FILES.create_dir(str(target.parent))
        with _FILES.open_output_stream(str(target)) as file:
            file.write(encoded.getbuffer())
        _sync(target)
        _sync(target.parent)
        return Stored(key, hash_frame(frame), frame.height, hashlib.sha256(encoded.getbuffer()).hexdigest())

    def read(self, stored: Stored) -> pl.DataFrame:
        return _READERS[PurePosixPath(stored.key).suffix](self._verified(stored).to_pybytes())

    def map(self, stored: Stored) -> pa.Table:
        """An Arrow file as a table that shares its memory with every other process that maps it."""
        return pa.ipc.open_file(self._verified(stored)).read_all()

    def verify(self, stored: Stored) -> None:
        """Raise unless the file is there, byte for byte as it was written."""
        self._verified(stored)

    def keys(self) -> set[str]:
        found = _FILES.get_file_info(fs.FileSelector(str(self.root), allow_not_found=True, recursive=True))
        return {Path(entry.path).relative_to(self.root).as_posix() for entry in found if entry.is_file}

    def delete(self, keys: Collection[str]) -> None:
        for key in keys:
            _FILES.delete_file(str(self.root / key))
            with suppress(OSError):  # The folder goes with its last file.
                (self.root / key).parent.rmdir()

    def _verified(self, stored: Stored) -> pa.Buffer:
        path = self.root / stored.key
        try:
            with _FILES.open_input_file(str(path)) as file:
                data = file.read_buffer()
        except FileNotFoundError:
            raise SuggestryError(f"{path} is missing.") from None
        if hashlib.sha256(data).hexdigest() != stored.checksum:
            raise SuggestryError(
                f"{path} has changed since it was written. Restore it from a backup. If it belongs to the latest "
                "build, you can instead delete it, and `suggestry run` computes it again."
            )
        return data


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
