"""Run someone's SQL over the views."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import duckdb

from suggestry.analytics.views import VIEWS
from suggestry.analytics.workspace import Workspace, open_workspace
from suggestry.errors import SuggestryError
from suggestry.home import Home

_MISSING_TABLE = re.compile(r"Table with name \"?(\w+)\"? does not exist")


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        """For JSON."""
        names = _distinct(self.columns)
        return [dict(zip(names, map(_jsonable, row), strict=True)) for row in self.rows]


def run_query(home: Home, query: str, most_rows: int | None = None) -> Answer:
    """The answer to the last of the query's statements."""
    with open_workspace(home) as workspace:
        duck = workspace.duck
        try:
            if not (statements := duck.extract_statements(query)):
                raise _mistake("The query is empty.")
            for statement in statements:
                _execute(home, workspace, statement)
            columns = [name for name, *_ in duck.description]
            return Answer(columns, duck.fetchall() if most_rows is None else duck.fetchmany(most_rows))
        except duckdb.Error as error:
            raise _mistake(str(error)) from error


def _execute(home: Home, workspace: Workspace, statement: duckdb.Statement) -> None:
    """A view is loaded when DuckDB misses it. The text alone cannot tell the view `served` from the column."""
    unloaded = dict(VIEWS)
    while True:
        try:
            workspace.duck.execute(statement)
            return
        except duckdb.CatalogException as error:
            if not (missing := _MISSING_TABLE.search(str(error))):
                raise
            if (name := missing[1].lower()) not in unloaded:
                raise _mistake(f"There is no view named {missing[1]!r}.") from error
            workspace.add_view(name, unloaded.pop(name)(home))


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
