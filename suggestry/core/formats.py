"""The formats of the files that come in and go out. A file's name gives its format."""

import gzip
import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum, auto
from pathlib import Path
from typing import IO, cast

import polars as pl
import polars.selectors as cs

from suggestry.core.errors import SuggestryError

logger = logging.getLogger(__name__)


class Format(Enum):
    CSV = auto()
    TSV = auto()
    JSON_LINES = auto()
    JSON = auto()
    PARQUET = auto()
    AVRO = auto()
    XLSX = auto()
    """Excel files can be read, but not written."""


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


def format_of(path: Path, *, readable: bool = False) -> Format:
    """The format that a file's name gives. Formats that cannot be written are accepted only with `readable`."""
    suffix = Path(path.stem if is_gzipped(path) else path.name).suffix.lower()
    known = _SUFFIXES | {".xlsx": Format.XLSX} if readable else _SUFFIXES
    if suffix not in known:
        others = ", or in .zip. Or name its format with --format" if readable else ""
        raise SuggestryError(f"{path}: the name must end in one of {', '.join(known)}, with or without .gz{others}.")
    return known[suffix]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file atomically: it replaces `path` only once it is complete and synced. A .gz name is gzipped."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("wb") as plain:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            # The gzip header gets the final name, not the draft's, because some programs unpack to that name.
            with gzip.GzipFile(path.name, "wb", fileobj=plain) if is_gzipped(path) else nullcontext(plain) as file:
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


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


_OTHER_SEPARATORS = {Format.CSV: ";\t", Format.TSV: ";,\t"}
"""Characters that also start a cell, and so perhaps a formula, in a spreadsheet that is set to another separator."""


def write_file(rows: pl.DataFrame, path: Path) -> None:
    """Write rows to a file, in the format that its name gives."""
    others = _OTHER_SEPARATORS.get(file_format := format_of(path))
    try:
        if others:
            rows = _without_formulas(_flat(rows), others)
        with replacing(path) as file:
            write_rows(_for_avro(rows) if file_format is Format.AVRO else rows, file, file_format)
    except pl.exceptions.PolarsError as error:
        raise SuggestryError(f"{path}: these rows do not fit the format: {error}") from error


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """With lists and objects as JSON text."""
    for name in rows.select(cs.nested()).columns:
        wrapped = pl.struct(value=pl.col(name)).struct.json_encode()
        text = wrapped.str.strip_prefix('{"value":').str.strip_suffix("}")
        rows = rows.with_columns(pl.when(pl.col(name).is_not_null()).then(text).alias(name))
    return rows


def _for_avro(rows: pl.DataFrame) -> pl.DataFrame:
    """With the names that Avro allows, and the types that polars can write to it. Times are in UTC."""
    return rows.with_columns(
        cs.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None).dt.cast_time_unit("us"),
        (cs.integer() - cs.by_dtype(pl.Int32)).cast(pl.Int64),
        (cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String),
    ).rename(lambda name: re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII))


def _without_formulas(rows: pl.DataFrame, separators: str) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. Plain numbers stay as they are."""
    text, formula = pl.col(pl.String), rf"""(^|[{separators}\r\n])([\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""
    is_formula = text.str.contains(formula) & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    if changed := rows.select(pl.sum_horizontal(pl.lit(0), is_formula.sum())).item():
        logger.warning(
            "%s values that a spreadsheet would run got a leading '. Other formats keep them as they are.", changed
        )
    return rows.with_columns(pl.when(is_formula).then(text.str.replace_all(formula, "$1'$2")).otherwise(text))
