"""`--where` and `--sql`, which a confined DuckDB runs over a file's own columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import polars as pl

from suggestry.core.duck import confined_duckdb
from suggestry.errors import SuggestryError
from suggestry.ingest.nested import is_json
from suggestry.ingest.sheets import LINES_IN_A_PART, Sheet, UnreadableError
from suggestry.ingest.typed import cells_of_frame

_NUMBERS = {pl.Int64: r"^(0|-?[1-9]\d{0,17})$", pl.Float64: r"^-?(0|[1-9]\d{0,8})(\.(0|\d{0,5}[1-9]))?$"}
"""Only those that are written again as they came, so that ids such as `007` and `2401.10000` stay text."""


def rows_where(sheet: Sheet, condition: str) -> Sheet:
    with _as_table(sheet, "--where") as duck:
        wanted = duck.table("file").select(duckdb.SQLExpression(condition).cast(duckdb.sqltype("BOOLEAN"))).pl()
    if wanted.shape != (sheet.cells.height, 1):
        raise SuggestryError("--where takes a condition on one row, such as \"status = 'publish'\".")
    return sheet.filter(wanted.to_series().fill_null(False))


def result_of(sheet: Sheet, query: str, name: str) -> Sheet:
    """The result is one more part of the sheet, called `name`, whose lines are its rows."""
    with _as_table(sheet, "--sql") as duck:
        if [each.type for each in duck.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise SuggestryError("--sql takes one query, such as 'SELECT * FROM file'.")
        cells = cells_of_frame(duck.sql(query).pl())
    lines = pl.int_range(1, cells.height + 1, eager=True) + len(sheet.parts) * LINES_IN_A_PART
    return replace(sheet, cells=cells, lines=lines, header_line=None, separator=None, parts=[*sheet.parts, name])


@contextmanager
def _as_table(sheet: Sheet, option: str) -> Iterator[duckdb.DuckDBPyConnection]:
    """A DuckDB in which the sheet is `file`, with blanks as NULL, numbers as numbers, and JSON as lists and structs."""
    blanks = ["", "NULL"] if sheet.separator else [""]
    cells = sheet.cells.with_columns(pl.col(pl.String).replace(blanks, [None] * len(blanks)))
    typed = pl.DataFrame([_as_numbers(column) for column in cells])
    try:
        with confined_duckdb() as duck:
            table = duck.from_arrow(typed.to_arrow())
            columns = (_unpacked(table, name, column) for name, column in zip(table.columns, typed, strict=True))
            table.select(*columns).create_view("file")
            yield duck
    except (duckdb.Error, pl.exceptions.PolarsError, UnreadableError) as error:
        raise SuggestryError(f"{option}: {error}\nThe table `file` has: {', '.join(cells.columns[:40])}.") from error


def _as_numbers(column: pl.Series) -> pl.Series:
    for dtype, pattern in _NUMBERS.items():
        if column.dtype == pl.String and column.count() and column.str.contains(pattern).all():
            return column.cast(dtype)
    return column


def _unpacked(table: duckdb.DuckDBPyRelation, name: str, column: pl.Series) -> duckdb.Expression:
    quoted = '"{}"'.format(name.replace('"', '""'))
    value = duckdb.SQLExpression(quoted)
    if column.dtype == pl.String and column.count() and is_json(column.drop_nulls()).all():
        ((structure,),) = table.aggregate(f"json_group_structure({quoted}::JSON)").fetchall()
        value = duckdb.FunctionExpression("from_json", value, duckdb.ConstantExpression(structure))
    return value.alias(name)
