"""Read a file in any of the five formats."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from suggestry.errors import SuggestryError
from suggestry.importing.delimited import read_delimited
from suggestry.importing.sheets import (
    Sheet,
    TextOptions,
    UnreadableError,
)
from suggestry.importing.typed import read_avro, read_json_lines, read_parquet

Opener = Callable[[Path], IO[bytes]]
"""Opens a file for reading. The command line passes one that draws a progress bar."""


def read_sheet(path: Path, options: TextOptions, opener: Opener | None = None) -> Sheet:
    gzipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if gzipped else path.name).suffix.lower()
    if suffix not in _READERS:
        raise SuggestryError(f"{path}: the name must end in one of {', '.join(_READERS)}, with or without .gz.")
    try:
        with opener(path) if opener else path.open("rb") as file:
            return _READERS[suffix](gzip.open(file) if gzipped else file, options)  # type: ignore[arg-type]
    except UnicodeError as error:
        raise SuggestryError(
            f"{path}: this is not {options.encoding.removesuffix('-sig')} text. "
            "Name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise SuggestryError(f"{path}: {error.strerror or error}.") from error
    except (UnreadableError, EOFError, zlib.error) as error:
        raise SuggestryError(f"{path}: {error}.") from error


_READERS: dict[str, Callable[[IO[bytes], TextOptions], Sheet]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json_lines,
    ".parquet": read_parquet,
    ".avro": read_avro,
}
