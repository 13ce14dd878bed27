"""`--where` and `--sql`, which a confined DuckDB runs over a file's own columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import duckdb
import msgspec
import polars as pl

from suggestry.core.duck import confined_duckdb, quoted
from suggestry.core.errors import SuggestryError
from suggestry.data.tables import Cell
from suggestry.ingest.formats.nested import is_json
from suggestry.ingest.formats.sheets import LINES_IN_A_PART, Sheet, UnreadableError
from suggestry.ingest.formats.typed import cells_of_frame
from suggestry.ingest.rows.parsing import cells_of

_WHOLE, _DECIMAL = r"^(0|-?[1-9]\d{0,17})$", r"^-?(0|[1-9]\d{0,8})(\.(0|\d{0,5}[1-9]))?$"
"""Numbers that survive a round trip through a numeric type. Ids such as `007` and `2401.10000` stay text."""
_AN_ID = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[Dd]$")
"""The name of a column whose decimals stay text, since `2.0` would be written again as `2`."""
_NO_COLUMN = re.compile(r'(?:Referenced column|does not have a column named) "(.+?)"|Referenced table "([^."]+)')
_NO_KEY = re.compile(r'Could not find key "(.+?)" in struct')

_Query = Callable[[duckdb.DuckDBPyConnection], duckdb.DuckDBPyRelation]
Structure = dict[str, "Structure"] | list["Structure"] | str
"""The shape of JSON as DuckDB's `from_json` takes it: an object's fields, a list's element, or a type's name."""
NULL = "NULL"

_MIXED = "JSON"
_Path = tuple[str | None, ...]
"""The keys that lead into JSON. None stands for every element of a list."""


def rows_where(sheet: Sheet, condition: str, *, optional_keys: bool = False) -> Sheet:
    def query(duck: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        return duck.table("file").select(duckdb.SQLExpression(condition).cast(duckdb.sqltype("BOOLEAN")))

    wanted, absent = _run(query, sheet, "--where", optional_keys=optional_keys)
    if wanted.shape != (sheet.cells.height, 1):
        raise SuggestryError("--where takes a condition on one row, such as \"status = 'publish'\".")
    return replace(sheet.filter(wanted.to_series() == "true"), absent_keys=absent)


def result_of(sheet: Sheet, text: str, name: str, *, optional_keys: bool = False) -> Sheet:
    """Run a query on the sheet. Errors will give `name` as the result's file, and its row numbers as lines."""

    def query(duck: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        if [each.type for each in duck.extract_statements(text)] != [duckdb.StatementType.SELECT]:
            raise SuggestryError("--sql takes one query, such as 'SELECT * FROM file'.")
        return duck.sql(text)

    cells, absent = _run(query, sheet, "--sql", optional_keys=optional_keys)
    lines = pl.int_range(1, cells.height + 1, eager=True) + len(sheet.parts) * LINES_IN_A_PART
    return Sheet(cells, lines, sheet.broken, parts=[*sheet.parts, name], absent_keys=absent)


def _run(query: _Query, sheet: Sheet, option: str, *, optional_keys: bool) -> tuple[pl.DataFrame, frozenset[str]]:
    """The cells of the query's result, and the keys that have been taken for NULL."""
    absent = set(sheet.absent_keys)
    try:
        with confined_duckdb() as duck:
            file = _File(duck, sheet)
            while True:
                try:
                    return _cells(query(duck)), frozenset(absent)
                except duckdb.BinderException as error:
                    if not (optional_keys and (key := file.add_missing(str(error)))):
                        raise
                    absent.add(key)
    except (duckdb.Error, pl.exceptions.PolarsError, UnreadableError) as error:
        names = ", ".join(sheet.cells.columns[:40])
        raise SuggestryError(f"{option}: {error}\nThe table `file` has: {names}.") from error


def _cells(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    """A query's result as cells. A string in a column of the type JSON loses its quotation marks."""
    frame = result.pl()
    of_json = [name for name, kind in zip(frame.columns, result.types, strict=True) if str(kind) == "JSON"]
    unquoted = pl.col(of_json).str.json_path_match("$")
    frame = frame.with_columns(pl.when(pl.col(of_json).str.starts_with('"')).then(unquoted).otherwise(pl.col(of_json)))
    return cells_of_frame(frame)


class _File:
    """A sheet as the table `file`, with blanks as NULL, numbers as numbers, and JSON as lists and structs."""

    def __init__(self, duck: duckdb.DuckDBPyConnection, sheet: Sheet) -> None:
        typed = [_typed(duck, sheet, name) for name in sheet.cells.columns]
        self._table = duck.from_arrow(pl.DataFrame([column for column, _ in typed]).to_arrow())
        self._structures = {name: structure for name, (_, structure) in zip(self._table.columns, typed, strict=True)}
        self._create()

    def add_missing(self, error: str) -> str | None:
        """Add as NULL the column or the nested key that DuckDB did not find, and give its name."""
        if column := _NO_COLUMN.search(error):
            is_new = (name := column[1] or column[2]) not in self._structures
            self._structures.setdefault(name, NULL)
        elif key := _NO_KEY.search(error):
            name = key[1]
            is_new = sum(_add_key(each, name) for each in self._structures.values() if each) > 0
        else:
            return None
        self._create()
        return name if is_new else None

    def _create(self) -> None:
        self._table.select(*(_unpacked(*each) for each in self._structures.items())).create_view("file")


def _typed(duck: duckdb.DuckDBPyConnection, sheet: Sheet, name: str) -> tuple[pl.Series, Structure | None]:
    """A column, and its structure if it is JSON. One that is blank throughout may stand for any type."""
    if sheet.cells[name].dtype != pl.String:
        return sheet.cells[name], None
    if not (column := cells_of(sheet, name, Cell.ID).replace("", None)).count():
        return column, NULL
    if column.str.contains(_WHOLE).all():
        return column.cast(pl.Int64), None
    if not _AN_ID.search(name) and column.str.contains(_DECIMAL).all():
        return column.cast(pl.Float64), None
    return _structured(duck, column) if is_json(column.drop_nulls()).all() else (column, None)


def _unpacked(name: str, structure: Structure | None) -> duckdb.Expression:
    value = duckdb.SQLExpression("NULL" if structure == NULL else quoted(name))
    if structure not in (None, NULL):
        value = duckdb.FunctionExpression(
            "from_json", value, duckdb.ConstantExpression(msgspec.json.encode(structure).decode())
        )
    return value.alias(name)


def _structured(duck: duckdb.DuckDBPyConnection, cells: pl.Series) -> tuple[pl.Series, Structure]:
    """A column of JSON and its structure. Keys that differ only in case are merged, as they are one to DuckDB."""
    structure = _group_structure(duck, cells)
    objects = [part for _, part in _parts(structure) if isinstance(part, dict)]
    if clashing := {key for part in objects for key, count in Counter(map(str.lower, part)).items() if count > 1}:
        respelt = (
            cell and msgspec.json.encode(_respelt(msgspec.json.decode(cell), clashing)).decode() for cell in cells
        )
        structure = _group_structure(duck, cells := pl.Series(cells.name, respelt, pl.String))
    # A field that has texts and numbers is text. As JSON, its texts would keep their quotation marks.
    plain = {path for path, part in _parts(structure) if part == _MIXED}
    for cell in cells.drop_nulls() if plain else ():
        value = msgspec.json.decode(cell)
        plain = {path for path in plain if not _nests(value, path)}
    return cells, _with_texts(structure, plain)


def _add_key(structure: Structure, key: str) -> bool:
    """Give every object that lacks this key a NULL for it, and say whether there was one."""
    objects = [part for _, part in _parts(structure) if isinstance(part, dict)]
    lacking = [part for part in objects if key.lower() not in map(str.lower, part)]
    for part in lacking:
        part[key] = NULL
    return bool(lacking)


def _group_structure(duck: duckdb.DuckDBPyConnection, cells: pl.Series) -> Structure:
    table = duck.from_arrow(cells.to_frame("cell").to_arrow())
    ((found,),) = table.aggregate("json_group_structure(cell::JSON)").fetchall()
    structure: Structure = msgspec.json.decode(found)
    return structure


def _parts(structure: Structure, path: _Path = ()) -> Iterator[tuple[_Path, Structure]]:
    yield path, structure
    if isinstance(structure, dict):
        for key, part in structure.items():
            yield from _parts(part, (*path, key))
    elif isinstance(structure, list):
        yield from _parts(structure[0], (*path, None))


def _respelt(value: Any, clashing: set[str]) -> Any:
    """The value with its `clashing` keys in lower case. Of two in one object, the one already in lower case wins."""
    if isinstance(value, list):
        return [_respelt(each, clashing) for each in value]
    if not isinstance(value, dict):
        return value
    names = {key: key.lower() if key.lower() in clashing else key for key in value}
    return {name: _respelt(value.get(name, value[key]), clashing) for key, name in names.items()}


def _nests(value: Any, path: _Path) -> bool:
    """Whether there is a list or an object at this path."""
    if not path:
        return isinstance(value, dict | list)
    if isinstance(value, list):
        return any(_nests(each, path[1:]) for each in value)
    return isinstance(value, dict) and _nests(value.get(path[0]), path[1:])


def _with_texts(structure: Structure, paths: set[_Path], path: _Path = ()) -> Structure:
    if isinstance(structure, dict):
        return {key: _with_texts(part, paths, (*path, key)) for key, part in structure.items()}
    if isinstance(structure, list):
        return [_with_texts(structure[0], paths, (*path, None))]
    return "VARCHAR" if path in paths else structure
