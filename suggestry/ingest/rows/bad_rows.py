"""Rows that cannot be imported: how they are reported, and the files that they are set aside in."""

import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from suggestry.core.formats import replacing
from suggestry.ingest.formats.sheets import LINES_IN_A_PART
from suggestry.site.home import Home
from suggestry.storage.eventlog.erased_rows import mentions_erased
from suggestry.storage.eventlog.tombstones import erased_among

BAD_ROWS = pl.Schema(
    {
        "line": pl.Int64(),
        "column": pl.String(),
        "cause": pl.String(),
        "row": pl.String(),
        "user_ids": pl.List(pl.String),
    }
)
"""`column` is the file's name for it, and `user_ids` are the people whose row it is, if that can be told."""
FOLDER = "bad-rows"
_SHOWN = 10


def with_files(bad: pl.DataFrame, parts: list[str]) -> pl.DataFrame:
    """Turn the bad rows' lines in a sheet of many parts into a `file` and a `line` within it."""
    files = pl.Series("file", parts, pl.String).gather(bad["line"] // LINES_IN_A_PART)
    return bad.with_columns(files, pl.col("line") % LINES_IN_A_PART).select("file", *BAD_ROWS)


def refusal(bad: pl.DataFrame, *, any_good: bool) -> str:
    lines = [f"Nothing was imported, because {bad.height:,} {'row is' if bad.height == 1 else 'rows are'} bad:"]
    for file, line, column, cause in bad.head(_SHOWN).select("file", "line", "column", "cause").iter_rows():
        lines.append(f"  {file}, line {line}{f', column {column}' if column else ''}: {cause}")
    if bad.height > _SHOWN:
        lines.append(f"  and {bad.height - _SHOWN:,} more")
    if any_good:
        lines.append("Mend them, or pass --skip-bad-rows to import the rest and have these written to a file.")
    return "\n".join(lines)


def write_bad_rows(home: Home, source: str, bad: pl.DataFrame) -> Path:
    """Write bad rows as JSON Lines, in which a spreadsheet finds nothing to run."""
    path = home.folder(FOLDER) / f"{datetime.now(UTC):%Y-%m-%d}-{source}-{secrets.token_hex(4)}.jsonl"
    with replacing(path) as file:
        bad.write_ndjson(file)
    return path


def bad_rows_without(bad: pl.DataFrame, tombstones: Collection[str]) -> pl.DataFrame:
    """Drop erased users' bad rows. A row whose owner is unknown, and that mentions one, stays but loses its text."""
    if not (tombstones and bad.height):
        return bad
    erased = erased_among(bad["user_ids"].explode().drop_nulls().unique(), tombstones)
    bad = bad.remove(pl.col("user_ids").list.eval(pl.element().is_in(erased)).list.any())
    unowned = bad.select(pl.when(pl.col("user_ids").list.len().fill_null(0) == 0).then("row")).to_series()
    withheld = pl.Series([row is not None and mentions_erased(row, tombstones) for row in unowned], dtype=pl.Boolean)
    return bad.with_columns(
        row=pl.when(~withheld).then("row"),
        cause=pl.when(withheld)
        .then(pl.lit("is bad, and is not shown since it may name an erased user"))
        .otherwise("cause"),
    )
