"""From a file's cells to a table's rows: match the columns, type the values, and set bad rows aside."""

import re
import shlex
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from suggestry.data.kinds import ABOUT_AN_ITEM, kind_of_event
from suggestry.data.tables import EVENTS, ITEMS, METADATA_PREFIX, UNMENTIONED, USERS, Cell, Table
from suggestry.errors import SuggestryError
from suggestry.importing.cells import parse_column
from suggestry.importing.sheets import Sheet
from suggestry.section import unknown

_BAD_ROWS = pl.Schema({"line": pl.Int64, "column": pl.String, "cause": pl.String, "row": pl.String})


@dataclass(frozen=True)
class Parsed:
    rows: pl.DataFrame
    """The good rows. Items and users have only the columns that the file has."""
    bad: pl.DataFrame
    """One entry per bad row: its line, the file's column, the cause, and the row as it was."""
    ignored_columns: list[str]
    absent_columns: list[str]


def parse_sheet(
    sheet: Sheet, table: Table, *, mapping: dict[str, str], event_names: dict[str, str], now: datetime
) -> Parsed:
    broken = pl.DataFrame([(each.line, None, each.cause, each.text) for each in sheet.broken], _BAD_ROWS, orient="row")
    if sheet.broken and not sheet.cells.width:
        return Parsed(table.schema.to_frame(), broken, [], [])
    theirs = match_columns(sheet.cells.columns, table, mapping)
    unmatched = [name for name in sheet.cells.columns if name not in theirs.values()]
    if table is ITEMS:
        theirs |= {METADATA_PREFIX + name: name for name in unmatched}

    parsed = {
        ours: parse_column(sheet.cells[name], table.columns.get(ours, Cell.TEXT), now) for ours, name in theirs.items()
    }
    rows = pl.DataFrame({ours: column["value"] for ours, column in parsed.items()})
    if table is EVENTS:
        rows = _with_default_kinds(EVENTS.complete(rows))
    problems = [(theirs[ours], column["problem"]) for ours, column in parsed.items()]
    problems += [(theirs[ours], problem) for ours, problem in _missing_ids(rows, table, event_names)]
    if table in (ITEMS, USERS):
        rows = _with_unmentioned(rows, pl.DataFrame({ours: sheet.cells[name] for ours, name in theirs.items()}))
        problems.append((theirs[table.required[0]], _contradictions(rows, table.required[0])))

    absent = [name for name in ("event", "timestamp") if table is EVENTS and name not in theirs]
    bad = _describe(sheet, problems)
    good = ~sheet.lines.is_in(bad["line"].implode())
    return Parsed(rows.filter(good), pl.concat([bad, broken]).sort("line"), [] if table is ITEMS else unmatched, absent)


def match_columns(found: list[str], table: Table, mapping: dict[str, str]) -> dict[str, str]:
    """The file's name for each of our columns that it has. `User ID` and `userId` both match `user_id`."""
    there = f"Its columns are: {', '.join(map(repr, found))}." if found else "It is empty."
    for ours in mapping:
        if ours not in table.columns:
            raise SuggestryError(f"--map: {unknown(f'column of {table.name}', ours, list(table.columns))}.")
    matched = {}
    for ours in table.columns:
        wanted = mapping.get(ours, ours)
        free = found if ours in mapping else [name for name in found if name not in mapping.values()]
        matches = [wanted] if wanted in free else [name for name in free if _letters(name) == _letters(wanted)]
        if len(matches) == 1:
            matched[ours] = matches[0]
        elif matches:
            choice = shlex.quote(f"{ours}={matches[0]}")
            raise SuggestryError(f"both {matches[0]!r} and {matches[1]!r} could be {ours}. Choose one: --map {choice}")
        elif ours in mapping:
            raise SuggestryError(f"there is no column {wanted!r} to use as {ours}. {there}")
        elif ours in table.required:
            hint = f" Name the right one with --map {ours}=COLUMN, or pass over a title with --skip-rows N."
            raise SuggestryError(f"there is no column {ours}. {there}{hint if found else ''}")
    return matched


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _with_default_kinds(events: pl.DataFrame) -> pl.DataFrame:
    implied = pl.when(pl.col("rating").is_null()).then(pl.lit("save")).otherwise(pl.lit("rate"))
    return events.with_columns(pl.col("event").str.strip_chars().fill_null(implied))


def _with_unmentioned(rows: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Note, where a file has any, the keys that each JSON object leaves out. An update keeps their old values."""
    names = [pl.when(column.is_null()).then(pl.lit(column.name)) for column in cells if column.has_nulls()]
    return rows.with_columns(pl.concat_list(names).list.drop_nulls().list.sort().alias(UNMENTIONED)) if names else rows


def _missing_ids(rows: pl.DataFrame, table: Table, event_names: dict[str, str]) -> list[tuple[str, pl.Series]]:
    missing = {name: pl.col(name).is_null() for name in table.required}
    if table is EVENTS:  # A sign-in, or a request for more, has no item.
        missing["item_id"] &= kind_of_event(event_names).is_in(ABOUT_AN_ITEM)
    return [(name, rows.select(pl.when(test).then(pl.lit("is empty"))).to_series()) for name, test in missing.items()]


def _contradictions(rows: pl.DataFrame, key: str) -> pl.Series:
    """Rows that give one id different values. Choosing among them would make the result depend on row order."""
    disputed = rows.filter(pl.col(key).is_duplicated()).unique().filter(pl.col(key).is_duplicated())[key]
    problem = pl.when(pl.col(key).is_in(disputed.implode())).then(pl.lit("is on another line too, with other values"))
    return rows.select(problem).to_series()


def _describe(sheet: Sheet, problems: list[tuple[str, pl.Series]]) -> pl.DataFrame:
    """The first problem of each row that has one."""
    found = [_BAD_ROWS.to_frame()]
    for name, problem in problems:
        if (wrong := problem.is_not_null()).any():
            cells = sheet.cells.filter(wrong)
            quoted = ("'" + cells[name].str.slice(0, 60) + "' ").fill_null("'' ").replace("'' ", "")
            entries = {
                "line": sheet.lines.filter(wrong),
                "column": name,
                "cause": quoted + problem.filter(wrong),
                "row": cells.to_struct().struct.json_encode(),
            }
            found.append(pl.DataFrame(entries))
    return pl.concat(found).unique("line", keep="first")
