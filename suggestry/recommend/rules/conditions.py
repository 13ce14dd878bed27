"""Conditions on items or readers: what one may say, and how a confined DuckDB evaluates it."""

import atexit
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from suggestry.core.duck import confined_duckdb, quoted
from suggestry.data.tables import ITEMS
from suggestry.recommend.rules.actions import BadRuleError

MAX_CHARACTERS, MAX_DEPTH, MAX_SECONDS = 10_000, 30, 5
STANDARD_COLUMNS = tuple(name for name in ITEMS.columns if name != "embedding")
UNMET, MET, FAILED = 0, 1, -1
"""A condition's verdicts on an item. It fails on a value of the wrong type, and where it runs out of time or memory."""

_QUADRATIC_BYTES, _LAMBDA_BUDGET = 20_000, 200_000_000
_OPENING = "SELECT ("
_IDENTIFIER = re.compile(rb'"(?:[^"]|"")*"|[\w$\x80-\xff]+')
_TOO_DEEP = f"A condition may be nested {MAX_DEPTH} deep."
_SYNTAX = {"BETWEEN", "CASE", "CAST", "COLLATE", "COMPARISON", "CONJUNCTION", "CONSTANT", "OPERATOR", "TYPE"}
_CLOCK = {"now", "today", "current_date", "current_timestamp"}
_SPLITTERS = {"string_split", "str_split", "split"}
_ALLOWED = """
    + - * / // % abs ceil floor round trunc greatest least nullif hash
    ~~ !~~ ~~* !~~* ~~~ ^@ like_escape not_like_escape ilike_escape not_ilike_escape
    lower upper lcase ucase trim ltrim rtrim strip_accents len length strlen left right substr substring
    contains starts_with ends_with prefix suffix position strpos instr split_part string_split str_split split
    regexp_matches regexp_full_match regexp_extract json_extract_string json_contains ->>
    list_value list_contains list_has list_has_any list_has_all list_position list_extract list_filter list_transform
    list_intersect list_bool_or list_bool_and array_contains array_has array_has_any array_has_all array_length && @> <@
    year month day hour dayofweek isodow epoch date_part date_trunc date_diff datediff strptime try_strptime
    to_years to_months to_weeks to_days to_hours to_minutes to_seconds now today
"""
_FUNCTIONS = frozenset(_ALLOWED.split())
"""The allowed functions depend only on their arguments or the clock. None makes a value huge, as `repeat` can."""

Verdicts = NDArray[np.int8]


class BadValueError(BadRuleError):
    """A condition failed on a row. The message is DuckDB's, and may quote the row's values."""


class _TooCostlyError(BadRuleError):
    """A query ran out of time or memory."""


class Condition(NamedTuple):
    text: str
    sql: str
    """The text, with each of the site's own columns under its `_alias`."""
    standard_columns: frozenset[str]
    own_columns: frozenset[str]
    uses_clock: bool
    most_bytes: int | None
    """The most that an item may have in the condition's columns, if there is a limit."""


@lru_cache(maxsize=2_000)
def parse_condition(text: str, standard_columns: tuple[str, ...] = STANDARD_COLUMNS) -> Condition:
    """Refuse whatever is not one expression about one row. Names that are not standard are the site's own columns."""
    if not text.strip() or len(text) > MAX_CHARACTERS:
        raise BadRuleError(f"A condition has from 1 to {MAX_CHARACTERS:,} characters.")
    # Text that parses both bare and in brackets can neither close the brackets nor add a clause.
    _syntax_tree(f"SELECT {text}")
    (expression,) = _syntax_tree(f"{_OPENING}{text}\n)")["select_list"]
    uses = set(_names_in(expression, 0, None))
    names = {name for _, name in uses}
    standard = {name.lower() for name in names}.intersection(standard_columns)
    clock = {name for name in names if name.lower() in _CLOCK}
    own = {name for name in names - clock if name.lower() not in standard}
    sql = text.encode()
    for place, name in sorted(uses, reverse=True):
        if name in own and _alias(name) != name and (found := _IDENTIFIER.match(sql, place - len(_OPENING))):
            sql = sql[: found.start()] + f" {quoted(_alias(name))} ".encode() + sql[found.end() :]
    most_bytes = _most_bytes(expression, len(text))
    return Condition(text, sql.decode(), frozenset(standard), frozenset(own), bool(clock), most_bytes)


def _most_bytes(expression: Any, characters: int) -> int | None:
    """A limit for a condition that runs a lambda on each piece of a text, which multiplies the text's size.

    DuckDB neither counts that memory nor can be interrupted within an item, so such an item must not be started.
    """
    nodes = list(_nodes_in(expression))
    lambdas = [each for each in nodes if each["class"] == "LAMBDA"]
    if not (lambdas and any(each.get("function_name", "").lower() in _SPLITTERS for each in nodes)):
        return None
    reads_a_column = any(any(_names_in(each, 0, None)) for each in lambdas)
    return _QUADRATIC_BYTES if reads_a_column else _LAMBDA_BUDGET // characters


def evaluate(conditions: Sequence[Condition], items: pa.Table, now: float, *, strict: bool = False) -> list[Verdicts]:
    """Each condition's verdict on each item. If `strict`, a failure on any item is an error."""
    try:
        return _query(conditions, items, now, strict=strict)
    except _TooCostlyError:
        if strict:
            raise
    # That error ends the whole query, so the work is divided until one condition fails on one item alone.
    if len(conditions) > 1:
        return [evaluate([each], items, now)[0] for each in conditions]
    if not (half := len(items) // 2):
        return [np.full(len(items), FAILED, np.int8)]
    return [np.concatenate([evaluate(conditions, part, now)[0] for part in (items[:half], items[half:])])]


def _query(conditions: Sequence[Condition], items: pa.Table, now: float, *, strict: bool) -> list[Verdicts]:
    own = sorted({name for each in conditions for name in each.own_columns})
    columns = [
        *(quoted(name) for name in items.column_names if name != "metadata"),
        *(f"json_extract_string(metadata, ?) AS {quoted(_alias(name))}" for name in own),
        'now() AS "current_timestamp", today() AS "current_date"',
    ]
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in own]
    named = ", ".join(f'{_verdict_sql(each, strict=strict)} AS "verdict {at}"' for at, each in enumerate(conditions))
    with _session(MAX_SECONDS * len(conditions)) as duck:
        duck.execute(
            f"SET timezone = 'UTC'; CREATE TEMP MACRO now() AS to_timestamp({now:f}); "
            "CREATE TEMP MACRO today() AS now()::DATE"
        )
        duck.register("items", items)
        found = duck.execute(f"SELECT {named} FROM (SELECT {', '.join(columns)} FROM items)", pointers).fetchnumpy()
    return [np.asarray(each, np.int8) for each in found.values()]


def _verdict_sql(condition: Condition, *, strict: bool) -> str:
    met = f"coalesce(({condition.sql}\n)::BOOLEAN, false)::TINYINT"
    verdict = met if strict else f"coalesce(TRY({met}), {FAILED})"
    if not condition.most_bytes:
        return verdict
    columns = [*condition.standard_columns, *map(_alias, condition.own_columns)]
    size = "".join(f" + coalesce(strlen({quoted(name)}::VARCHAR), 0)" for name in columns)
    cause = f"its lambda is too costly for an item with over {condition.most_bytes:,} bytes of text."
    failure = f"error('{cause}')" if strict else FAILED
    return f"CASE WHEN 0{size} > {condition.most_bytes} THEN {failure} ELSE {verdict} END"


def own_columns_in(items: pa.Table) -> set[str]:
    """The names of the site's own columns that any of these items has."""
    with _session() as duck:
        duck.register("items", items)
        return {name for (name,) in duck.execute("SELECT DISTINCT unnest(json_keys(metadata)) FROM items").fetchall()}


def _syntax_tree(query: str) -> Any:
    with _session() as duck:
        ((serialized,),) = duck.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
    try:
        parsed = msgspec.json.decode(serialized)
    except RecursionError:
        raise BadRuleError(_TOO_DEEP) from None
    except msgspec.DecodeError:
        raise BadRuleError("The condition has a number that is out of range.") from None
    if parsed["error"]:
        raise BadRuleError(f"The condition cannot be read: {parsed['error_message']}.")
    if len(parsed["statements"]) != 1:
        raise BadRuleError("A condition is one expression, such as \"source = 'Wire'\".")
    return parsed["statements"][0]["node"]


def _nodes_in(tree: Any) -> Iterator[Any]:
    """Every expression in a syntax tree."""
    if isinstance(tree, dict) and "class" in tree:
        yield tree
    for child in _children(tree):
        yield from _nodes_in(child)


def _children(node: Any) -> Iterable[Any]:
    return node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()


def _names_in(node: Any, depth: int, parameters: set[str] | None) -> Iterator[tuple[int, str]]:
    """The byte offset and name of each column and clock function under a node. Raises for what is not allowed.

    Inside a lambda, `parameters` are the names that it binds, which are no columns.
    """
    if isinstance(node, dict) and (kind := node.get("class")):
        if (depth := depth + 1) > MAX_DEPTH:
            raise BadRuleError(_TOO_DEEP)
        if kind == "COLUMN_REF":
            if (name := ".".join(node["column_names"])) not in (parameters or ()):
                yield node["query_location"], name
        elif kind == "FUNCTION":
            if (name := node["function_name"].lower()) not in _FUNCTIONS or node["schema"] not in ("", "main"):
                raise BadRuleError(f"A condition cannot use the function {name!r}.")
            if name in _CLOCK:
                yield node["query_location"], name
        elif kind == "LAMBDA" and parameters is None:
            parameters = {name for _, name in _names_in(node["lhs"], depth, set())}
        elif kind not in _SYNTAX:
            what = "nested lambda" if kind == "LAMBDA" else kind.lower()
            raise BadRuleError(f"A condition is about one item's columns, and cannot have a {what}.")
    for child in _children(node):
        yield from _names_in(child, depth, parameters)


def _alias(name: str) -> str:
    """A name for one of the site's own columns that stays distinct in DuckDB, which ignores case.

    >>> _alias("paid"), _alias("isPaid")
    ('paid', 'is^Paid')
    """
    return re.sub(r"[A-Z^]", r"^\g<0>", name)


@contextmanager
def _session(seconds: float | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for one thread. Its query is interrupted after `seconds`, and its errors become a rule's."""
    with _database().cursor() as duck:
        timer = threading.Timer(seconds or 0, duck.interrupt)
        if seconds:
            timer.start()
        try:
            yield duck
        except duckdb.InterruptException:
            raise _TooCostlyError(f"A condition may take {MAX_SECONDS} seconds over the whole catalogue.") from None
        except duckdb.OutOfMemoryException:
            raise _TooCostlyError("The condition runs out of memory.") from None
        except duckdb.Error as error:
            kind = BadRuleError if isinstance(error, duckdb.BinderException) else BadValueError
            raise kind(f"The condition fails: {str(error).splitlines()[0]}") from None
        finally:
            timer.cancel()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """The process's one DuckDB for conditions. Opening one costs more than judging an item."""
    atexit.register((stack := ExitStack()).close)
    return stack.enter_context(confined_duckdb(threads=1, memory_limit="512MB"))
