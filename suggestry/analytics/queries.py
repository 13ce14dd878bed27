"""The views of `suggestry query`, and the running of SQL over them."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import duckdb
import polars as pl

from suggestry.analytics.served import served_items
from suggestry.analytics.totals import daily_totals
from suggestry.analytics.workspace import Workspace, open_workspace
from suggestry.core.errors import SuggestryError
from suggestry.data.filters import filter_follows, filter_items, filter_users
from suggestry.data.tables import FOLLOWS, ITEMS, USERS
from suggestry.ingest.current import current_events, current_rows
from suggestry.releases.export import recommendations
from suggestry.releases.history import live_release
from suggestry.site.home import Home

_MISSING_TABLE = re.compile(r"Table with name \"?(\w+)\"? does not exist")


def _live_lists(home: Home) -> list[pl.DataFrame]:
    with home.state.read() as db:
        if not (live := live_release(db)):
            raise SuggestryError("`recommendations` shows the live release, and nothing has been published yet.")
    return [recommendations(home, live)]


VIEWS: dict[str, Callable[[Home], Iterable[pl.DataFrame]]] = {
    "events": current_events,
    "items": lambda home: [filter_items(current_rows(home, ITEMS))],
    "users": lambda home: [filter_users(current_rows(home, USERS))],
    "follows": lambda home: [filter_follows(current_rows(home, FOLLOWS))],
    "served": served_items,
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
    """The answer to the last of the query's statements."""
    with open_workspace(home) as workspace:
        duck = workspace.duck
        try:
            if not (statements := duck.extract_statements(query)):
                raise _mistake("The query is empty.")
            for statement in statements:
                _execute(home, workspace, statement)
            columns = [name for name, *_ in duck.description]
            return QueryResult(columns, duck.fetchall() if most_rows is None else duck.fetchmany(most_rows))
        except duckdb.Error as error:
            raise _mistake(str(error)) from error


def _execute(home: Home, workspace: Workspace, statement: duckdb.Statement) -> None:
    """Run a statement, loading each view when DuckDB misses it, since `served` is both a view and a column."""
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
