"""Excel's workbooks."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from suggestry.ingest.formats.grids import Row, sheet_of_rows
from suggestry.ingest.formats.parts import limit_expansion, open_archive
from suggestry.ingest.formats.sheets import MAX_ROW_CHARACTERS, Sheet, TextOptions, UnreadableError, limit_columns
from suggestry.ingest.formats.typed import as_text

_MOST_ROWS = 1_048_576


def read_workbook(file: IO[bytes], options: TextOptions) -> Sheet:
    import openpyxl  # Only now, since it is slow to load. It refuses entity definitions through defusedxml.

    content = io.BytesIO(packed := file.read())
    try:
        open_archive(content).close()
        with closing(openpyxl.load_workbook(content, read_only=True, data_only=True)) as book:
            return sheet_of_rows(_rows(_chosen(book.worksheets, options.sheet), options, len(packed)), options)
    except (BadZipFile, ParseError, LookupError, ValueError, TypeError) as error:
        raise UnreadableError(f"this is not a whole Excel workbook ({error})") from error


def _chosen(sheets: list[Any], name: str | None) -> Any:
    for each in sheets:
        each.reset_dimensions()  # Some programs state a size that is too small.
    filled = [each for each in sheets if each.sheet_state == "visible" and any(map(any, each.values))]
    chosen = [each for each in sheets if each.title == name] if name else filled or sheets[:1]
    if len(chosen) != 1:
        raise UnreadableError(
            f"choose one of its sheets with --sheet: {', '.join(repr(each.title) for each in sheets)}"
        )
    return chosen[0]


def _rows(sheet: Any, options: TextOptions, file_size: int) -> Iterator[Row]:
    """A workbook stores a text once however many cells have it, so its size as a table is counted here."""
    characters = 0
    for line, values in enumerate(sheet.values, 1):
        if line > _MOST_ROWS:
            raise UnreadableError(f"it has more than {_MOST_ROWS:,} rows")
        width = max((place for place, value in enumerate(values, 1) if value is not None), default=0)
        limit_columns(width)
        cells = tuple(map(as_text, values[:width]))
        if (length := sum(map(len, cells))) > MAX_ROW_CHARACTERS:
            raise UnreadableError(f"row {line} is longer than {MAX_ROW_CHARACTERS:,} characters")
        limit_expansion(file_size, characters := characters + length)
        if line > (options.skip_rows or 0):
            yield line, cells
