"""The structure of a column of JSON, in the form that DuckDB's `from_json` takes, such that no value is misread."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import duckdb
import msgspec
import polars as pl

Structure = dict[str, "Structure"] | list["Structure"] | str
"""An object's, a list's one kind of element, or the name of a type."""
NULL = "NULL"

_MIXED = "JSON"
_Path = tuple[str | None, ...]
"""Keys, with None for each element of a list."""


def structured(duck: duckdb.DuckDBPyConnection, cells: pl.Series) -> tuple[pl.Series, Structure]:
    """The cells, with keys that differ only in case made one, since DuckDB takes them for one; and their structure."""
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


def add_key(structure: Structure, key: str) -> bool:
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
    """With these keys in small letters. Of two in one object, the one that was spelt so wins."""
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
