"""The formats of the files that come in and go out. A file's name gives its format."""

import gzip
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum, auto
from pathlib import Path
from typing import IO, cast

import polars as pl

from suggestry.errors import SuggestryError


class Format(Enum):
    CSV = auto()
    TSV = auto()
    JSON_LINES = auto()
    JSON = auto()
    PARQUET = auto()
    AVRO = auto()


_SUFFIXES = {
    ".csv": Format.CSV,
    ".txt": Format.CSV,
    ".dat": Format.CSV,
    ".tsv": Format.TSV,
    ".jsonl": Format.JSON_LINES,
    ".ndjson": Format.JSON_LINES,
    ".json": Format.JSON,
    ".parquet": Format.PARQUET,
    ".avro": Format.AVRO,
}


def format_of(path: Path) -> Format:
    suffix = Path(path.stem if _is_gzipped(path) else path.name).suffix.lower()
    if suffix not in _SUFFIXES:
        raise SuggestryError(f"{path}: the name must end in one of {', '.join(_SUFFIXES)}, with or without .gz.")
    return _SUFFIXES[suffix]


def unzipped(path: Path, file: IO[bytes]) -> IO[bytes]:
    """The content of the file, which was opened at `path`."""
    return cast(IO[bytes], gzip.GzipFile(fileobj=file)) if _is_gzipped(path) else file


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, gzipped if its name says so, that takes the place of `path` once it is whole and on disk."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("wb") as plain:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            # A gzip header holds a name, which some programs give to what they unpack.
            with gzip.GzipFile(path.name, "wb", fileobj=plain) if _is_gzipped(path) else nullcontext(plain) as file:
                yield cast(IO[bytes], file)
            plain.flush()
            os.fsync(plain.fileno())
        draft.replace(path)
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def write_rows(rows: pl.DataFrame, file: IO[bytes], file_format: Format) -> None:
    match file_format:
        case Format.CSV | Format.TSV:
            rows.write_csv(file, separator="," if file_format is Format.CSV else "\t")
        case Format.JSON_LINES:
            rows.write_ndjson(file)
        case Format.JSON:
            file.write(rows.write_json().encode())
        case Format.PARQUET:
            rows.write_parquet(file)
        case Format.AVRO:
            rows.rechunk().write_avro(file, name="Row")


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
