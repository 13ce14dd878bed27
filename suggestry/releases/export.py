"""Write a release's lists to a file."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import polars as pl

from suggestry.data.snapshot import ANYONE
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.releases.history import live_release
from suggestry.releases.manifests import load_manifest
from suggestry.releases.packing import unpack


def recommendations(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `item_id`, `rank` and `score`: of the live release, or of any kept candidate."""
    with home.state.read() as db:
        if not (candidate := candidate or live_release(db)):
            raise SuggestryError("Nothing has been published yet. Name a candidate with --candidate.")
        parts = load_manifest(db, candidate).parts
    return unpack(home.lake.read(parts["lists"]), home.lake.read(parts["items"])).filter(pl.col("user_id") != ANYONE)


def write_file(rows: pl.DataFrame, path: Path) -> None:
    """The name gives the format."""
    gzipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if gzipped else path.name).suffix.lower()
    if suffix not in _WRITERS:
        raise SuggestryError(f"{path}: the name must end in one of {', '.join(_WRITERS)}, with or without .gz.")
    with gzip.open(path, "wb") if gzipped else path.open("wb") as file:
        _WRITERS[suffix](rows, file)


def _without_formulas(rows: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. Plain numbers stay as they are."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(r"^\s*[=+\-@]") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    return rows.with_columns(pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text))


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes] | Any], None]] = {
    ".csv": lambda rows, file: _without_formulas(rows).write_csv(file),
    ".tsv": lambda rows, file: _without_formulas(rows).write_csv(file, separator="\t"),
    ".jsonl": lambda rows, file: rows.write_ndjson(file),
    ".parquet": lambda rows, file: rows.write_parquet(file),
    ".avro": lambda rows, file: rows.write_avro(file, name="Recommendation"),
}
