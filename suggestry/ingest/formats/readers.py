"""Read a file in any format, or a folder or an archive of them."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.core.formats import Format, format_of
from suggestry.ingest.formats.delimited import read_delimited, read_tab_separated
from suggestry.ingest.formats.json_records import read_json, read_json_lines
from suggestry.ingest.formats.parts import Opener, Part, parts_of, unzipped
from suggestry.ingest.formats.sheets import LINES_IN_A_PART, Sheet, TextOptions, UnreadableError, limit_columns
from suggestry.ingest.formats.typed import read_avro, read_parquet
from suggestry.ingest.formats.workbooks import read_workbook

_READERS: dict[Format, Callable[[IO[bytes], TextOptions], Sheet]] = {
    Format.CSV: read_delimited,
    Format.TSV: read_tab_separated,
    Format.JSON_LINES: read_json_lines,
    Format.JSON: read_json,
    Format.PARQUET: read_parquet,
    Format.AVRO: read_avro,
    Format.XLSX: read_workbook,
}


def read_sheet(path: Path, options: TextOptions, opener: Opener | None = None) -> Sheet:
    with _naming(path, options):
        sheets = [_read_part(part, options) for part in parts_of(path, opener or (lambda each: each.open("rb")))]
        if not sheets:
            raise UnreadableError("there are no files in it")
        limit_columns(len({name for sheet in sheets for name in sheet.cells.columns}))
    return _joined(sheets)


def _read_part(part: Part, options: TextOptions) -> Sheet:
    with _naming(part.path, options), part.open() as file:
        read = _READERS[format_of(Path(f"file{options.suffix}") if options.suffix else part.path, readable=True)]
        sheet = read(unzipped(part.path, file), options)
    if sheet.cells.width:
        added = {name: pl.lit(value) for name, value in part.partitions.items() if name not in sheet.cells.columns}
        sheet.cells = sheet.cells.with_columns(**added)
    return replace(sheet, parts=[str(part.path)])


def _joined(sheets: list[Sheet]) -> Sheet:
    starts = list(zip(range(0, len(sheets) * LINES_IN_A_PART, LINES_IN_A_PART), sheets, strict=True))
    return replace(
        sheets[0],
        cells=pl.concat([sheet.cells for sheet in sheets], how="diagonal_relaxed"),
        lines=pl.concat(sheet.lines + start for start, sheet in starts),
        broken=[replace(each, line=each.line + start) for start, sheet in starts for each in sheet.broken],
        parts=[name for sheet in sheets for name in sheet.parts],
    )


@contextmanager
def _naming(path: Path, options: TextOptions) -> Iterator[None]:
    """Say which file could not be read, and why."""
    try:
        yield
    except UnicodeError as error:
        raise SuggestryError(
            f"{path}: this is not {options.encoding.removesuffix('-sig')} text. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error, BadZipFile, NotImplementedError) as error:
        raise SuggestryError(f"{path}: {error}.") from error
