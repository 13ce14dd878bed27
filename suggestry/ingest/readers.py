"""Read a file in any format."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from suggestry.core.formats import Format, format_of, unzipped
from suggestry.errors import SuggestryError
from suggestry.ingest.delimited import read_delimited, read_tab_separated
from suggestry.ingest.json_records import read_json, read_json_lines
from suggestry.ingest.sheets import Sheet, TextOptions, UnreadableError
from suggestry.ingest.typed import read_avro, read_parquet

Opener = Callable[[Path], IO[bytes]]
"""Opens a file for reading. The command line passes one that draws a progress bar."""


def read_sheet(path: Path, options: TextOptions, opener: Opener | None = None) -> Sheet:
    read = _READERS[format_of(path)]
    try:
        with opener(path) if opener else path.open("rb") as file:
            return read(unzipped(path, file), options)
    except UnicodeError as error:
        raise SuggestryError(
            f"{path}: this is not {options.encoding.removesuffix('-sig')} text. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error) as error:
        raise SuggestryError(f"{path}: {error}.") from error


_READERS: dict[Format, Callable[[IO[bytes], TextOptions], Sheet]] = {
    Format.CSV: read_delimited,
    Format.TSV: read_tab_separated,
    Format.JSON_LINES: read_json_lines,
    Format.JSON: read_json,
    Format.PARQUET: read_parquet,
    Format.AVRO: read_avro,
}
