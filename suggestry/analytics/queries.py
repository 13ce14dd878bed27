"""The views of `suggestry sql`, and the running of SQL over them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import duckdb
import polars as pl
import pyarrow as pa
from pyarrow import parquet

from suggestry.analytics.dimensions import FEEDBACK
from suggestry.analytics.totals import all_served_items, daily_totals
from suggestry.core.duck import confined_duckdb
from suggestry.core.errors import SuggestryError
from suggestry.core.formats import format_of, write_file
from suggestry.data.filters import filter_follows, filter_items, filter_users
from suggestry.data.tables import FOLLOWS, ITEMS, USERS
from suggestry.ingest.current import current_events, current_rows
from suggestry.releases.export import recommendations
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, token_of

_MISSING_TABLE = re.compile(r"Table with name \"?(\w+)\"? does not exist")

T = TypeVar("T")
_Run = Callable[[duckdb.DuckDBPyConnection, duckdb.Statement], T]


def _live_lists(home: Home) -> list[pl.DataFrame]:
    with home.state.read() as db:
        if not (live := live_release(db)):
            raise SuggestryError("`recommendations` shows the live release, and nothing has been published yet.")
    return [recommendations(home, live)]


def _served(home: Home) -> Iterator[pl.DataFrame]:
    """The served items, without the erased users who are not yet scrubbed from the traces."""
    with home.state.read() as db:
        erased = pl.Series(not_yet_scrubbed(db), dtype=pl.String).implode()
    is_erased_person = pl.col("route").is_in(NAMING_PEOPLE) & pl.col("item_id").is_in(erased)
    for items in all_served_items(home):
        tokens = {trace_id: token_of(trace_id) for trace_id in items["id"].unique()}
        yield items.select(
            pl.col("id").replace_strict(tokens, default=None, return_dtype=pl.String).alias("trace_token"),
            pl.col("timestamp", "day"),
            pl.when(~pl.col("user_id").is_in(erased)).then("user_id"),
            pl.col("client", "device", "route", "release", "fallback", "position"),
            pl.when(is_erased_person).then(pl.lit("")).otherwise("item_id").alias("item_id"),
            pl.col("source", *FEEDBACK),
        )


VIEWS: dict[str, Callable[[Home], Iterable[pl.DataFrame]]] = {
    "events": current_events,
    "items": lambda home: [filter_items(current_rows(home, ITEMS))],
    "users": lambda home: [filter_users(current_rows(home, USERS))],
    "follows": lambda home: [filter_follows(current_rows(home, FOLLOWS))],
    "served": _served,
    "click_through": lambda home: [daily_totals(home)],
    "recommendations": _live_lists,
}


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        """The rows as objects for JSON."""
        names = _distinct(self.columns)
        return [dict(zip(names, map(_jsonable, row), strict=True)) for row in self.rows]


def run_query(home: Home, query: str, most_rows: int | None = None) -> QueryResult:
    with _answered(home, query, lambda duck, statement: duck.execute(statement)) as duck:
        columns = [name for name, *_ in duck.description]
        return QueryResult(columns, duck.fetchall() if most_rows is None else duck.fetchmany(most_rows))


def save_query(home: Home, query: str, path: Path) -> int:
    """Write the answer to a file, in the format that its name gives, and say how many rows it has."""
    format_of(path)
    with _answered(home, query, lambda duck, statement: duck.sql(statement)) as answer:
        table = answer.to_arrow_table()
    for column in table.schema:
        if pa.types.is_interval(column.type) or pa.types.is_binary(column.type):
            raise SuggestryError(f"The column {column.name!r} is an interval or a blob. Cast it to text or a number.")
    rows = pl.DataFrame(table.rename_columns(_distinct(table.column_names)))
    # DuckDB's sums are decimals, which JSON would have as text and many loaders do not take.
    decimals = {name: dtype.scale for name, dtype in rows.schema.items() if isinstance(dtype, pl.Decimal)}
    write_file(rows.with_columns(_plain_number(rows[name], scale) for name, scale in decimals.items()), path)
    return rows.height


def _plain_number(decimals: pl.Series, scale: int) -> pl.Series:
    whole = decimals.cast(pl.Int64, strict=False)
    return whole if not scale and whole.count() == decimals.count() else decimals.cast(pl.Float64)


@contextmanager
def _answered(home: Home, query: str, run: _Run[T]) -> Iterator[T]:
    """What `run` gives for the last of the query's statements, from which the block fetches its rows."""
    # The home is private and on a disk, whereas the system's temporary folder may be in memory.
    with TemporaryDirectory(dir=home.folder("scratch")) as scratch, confined_duckdb(Path(scratch)) as duck:
        try:
            if not (statements := duck.extract_statements(query)):
                raise _mistake("The query is empty.")
            for statement in statements:
                answer = _execute(home, duck, Path(scratch), statement, run)
            yield answer
        except duckdb.Error as error:
            raise _mistake(str(error)) from error


def _execute(
    home: Home, duck: duckdb.DuckDBPyConnection, scratch: Path, statement: duckdb.Statement, run: _Run[T]
) -> T:
    """Run a statement, loading each view when DuckDB misses it, since `served` is both a view and a column."""
    unloaded = dict(VIEWS)
    while True:
        try:
            return run(duck, statement)
        except duckdb.CatalogException as error:
            if not (missing := _MISSING_TABLE.search(str(error))):
                raise
            if (name := missing[1].lower()) not in unloaded:
                raise _mistake(f"There is no view named {missing[1]!r}.") from error
            _write_parquet(path := scratch / f"{name}.parquet", unloaded.pop(name)(home))
            duck.read_parquet(str(path), hive_partitioning=False).create_view(name)


def _write_parquet(path: Path, frames: Iterable[pl.DataFrame]) -> None:
    """Write one frame at a time, so that a view may be larger than memory."""
    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], filter(len, tables)):
            writer.write_table(table)


def _mistake(message: str) -> SuggestryError:
    return SuggestryError(f"{message}\nThe views are {', '.join(VIEWS)}. `DESCRIBE items` lists a view's columns.")


def _distinct(names: list[str]) -> list[str]:
    """
    >>> _distinct(["id", "title", "id"])
    ['id', 'title', 'id_']
    """
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found


def _jsonable(value: object) -> object:
    match value:
        case Decimal():
            return float(value)
        case float() if not math.isfinite(value):
            return None
        case bytes():
            return value.hex()
        case list() | tuple():
            return [_jsonable(each) for each in value]
        case dict():
            return {str(key): _jsonable(each) for key, each in value.items()}
    return value
