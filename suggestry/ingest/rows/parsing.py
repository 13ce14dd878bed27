"""From a file's cells to a table's rows: match the columns, type the values, and set bad rows aside."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import reduce
from operator import and_

import polars as pl

from suggestry.data.kinds import ABOUT_AN_ITEM, kind_of_event
from suggestry.data.tables import EVENTS, FOLLOWS, ITEMS, METADATA_PREFIX, UNMENTIONED, USERS, Cell, Table
from suggestry.ingest.feeds.merging import Articles
from suggestry.ingest.formats.nested import holds_objects, is_json, one_row_for_each, path_into, with_fields
from suggestry.ingest.formats.sheets import Sheet
from suggestry.ingest.rows.bad_rows import BAD_ROWS, bad_rows_without
from suggestry.ingest.rows.cells import parse_column
from suggestry.ingest.rows.columns import map_options, match_columns
from suggestry.ingest.rows.crawlers import are_crawlers
from suggestry.ingest.rows.times import DateOrder
from suggestry.storage.eventlog.erased_rows import PEOPLE, erased_in, without_users

Problems = list[tuple[str, pl.Series]]
"""A column of the file, and what is wrong with it in each row, if anything."""
_LABELS = ("client", "device")
"""Analytics exports have objects under these names. An event is of use without them."""


@dataclass(frozen=True)
class Parsed:
    rows: pl.DataFrame
    """The good rows. Items and users have only the columns that the file has."""
    bad: pl.DataFrame
    ignored_columns: list[str]
    absent_columns: list[str]
    erased: int = 0
    """How many rows were left out for being erased users'."""
    filtered_out: dict[str, int] = field(default_factory=dict)
    """The rows that were dropped, by reason."""
    absent_keys: frozenset[str] = frozenset()
    """The keys that a condition or a query names and no record has."""
    articles: Articles | None = None
    """Set for a feed or a CMS export: which articles it publishes and withholds."""

    def without_erased(self, table: Table, tombstones: Collection[str]) -> "Parsed":
        rows = without_users(table, self.rows, erased_in(self.rows, tombstones))
        bad = bad_rows_without(self.bad, tombstones)
        return replace(self, rows=rows, bad=bad, erased=self.rows.height + self.bad.height - rows.height - bad.height)


def parse_sheet(
    sheet: Sheet,
    table: Table,
    *,
    mapping: dict[str, str],
    event_names: dict[str, str],
    now: datetime,
    date_order: DateOrder | None = None,
    list_separator: str | None = None,
) -> Parsed:
    unsplit = [(each.line, None, each.cause, each.text, None) for each in sheet.broken]
    broken = pl.DataFrame(unsplit, BAD_ROWS, orient="row")
    if sheet.broken and not sheet.cells.width:
        return Parsed(table.schema.to_frame(), broken, [], [])
    sheet, opened = with_fields(sheet, mapping.values())
    theirs, filtered_out = match_columns(sheet, table, mapping), {}
    if "user_agent" in theirs and (crawled := are_crawlers(sheet.cells[theirs["user_agent"]].cast(pl.String))).any():
        sheet, filtered_out = sheet.filter(~crawled), {"of crawlers": int(crawled.sum())}
    unmatched = [name for name in sheet.cells.columns if name not in {*theirs.values(), *opened}]
    if table is EVENTS:
        sheet, emptied = _without_objects(sheet, [theirs[ours] for ours in _LABELS if ours in theirs])
        unmatched += emptied
    if table in (EVENTS, FOLLOWS):
        sheet = one_row_for_each(sheet, theirs[table.required[1]], theirs.get("event_id"))
    nesting = _nesting(sheet, table, theirs)
    if table.keeps_others:
        theirs |= {METADATA_PREFIX + name: name for name in unmatched}

    kinds = {ours: table.columns.get(ours, Cell.TEXT) for ours in theirs if ours not in table.unstored}
    parsed = {
        ours: parse_column(cells_of(sheet, theirs[ours], cell), cell, now, date_order, list_separator)
        for ours, cell in kinds.items()
    }
    rows = pl.DataFrame({ours: column["value"] for ours, column in parsed.items()})
    if table is EVENTS:
        rows = _with_default_kinds(EVENTS.complete(rows)).with_columns(pl.coalesce("user_id", "visitor_id"))
        if "user_id" not in theirs:
            theirs["user_id"] = theirs["visitor_id"]
    problems = _stray_headers(sheet, theirs, table.required[0]) + nesting
    problems += [(theirs[ours], column["problem"]) for ours, column in parsed.items()]
    problems += [(theirs[ours], problem) for ours, problem in _missing_ids(rows, table, event_names)]
    if table in (ITEMS, USERS):
        rows = _with_unmentioned(rows, pl.DataFrame({ours: sheet.cells[name] for ours, name in theirs.items()}))
        problems.append((theirs[table.required[0]], _contradictions(rows, table.required[0])))

    absent = [name for name in ("event", "timestamp") if table is EVENTS and name not in theirs]
    bad = _describe(sheet, problems, people=[theirs[ours] for ours in (*PEOPLE, "visitor_id") if ours in theirs])
    good = rows.filter(~sheet.lines.is_in(bad["line"].implode())) if bad.height else rows
    return Parsed(
        good,
        pl.concat([bad, broken]).sort("line"),
        [] if table.keeps_others else unmatched,
        absent,
        filtered_out=filtered_out,
        absent_keys=sheet.absent_keys,
    )


def cells_of(sheet: Sheet, name: str, cell: Cell) -> pl.Series:
    """A column's cells. In delimited text, `NULL` becomes blank, and an id that pandas wrote as 7.0 becomes 7."""
    if not sheet.separator:
        return sheet.cells[name]
    cells = sheet.cells[name].replace("NULL", "")
    are_floats = cell is Cell.ID and cells.str.ends_with(".0").any() and cells.str.contains(r"^(-?\d+\.0)?$").all()
    return cells.str.strip_suffix(".0") if are_floats else cells


def _stray_headers(sheet: Sheet, theirs: dict[str, str], key: str) -> Problems:
    """Header lines among the rows, as in files that were joined, or in one that was given `--columns` needlessly."""
    if not sheet.separator:
        return []
    is_header = sheet.cells[theirs[key]].str.contains(rf"(?i)^\W*{key.replace('_', '[ _]?')}$")
    if len(theirs) > 1:
        is_header |= reduce(and_, (sheet.cells[name].is_in([name, f"\ufeff{name}"]) for name in theirs.values()))
    problem = "is a column's name: remove this line or, if it is the only header, leave out --columns"
    return [(theirs[key], pl.select(pl.when(is_header).then(pl.lit(problem, pl.Enum([problem])))).to_series())]


def _without_objects(sheet: Sheet, names: list[str]) -> tuple[Sheet, list[str]]:
    """Blank the objects in these columns, and say which had any."""
    found = {name: objects for name in names if (objects := holds_objects(sheet.cells[name])).any()}
    blanked = [sheet.cells[name].set(objects, "") for name, objects in found.items()]
    return replace(sheet, cells=sheet.cells.with_columns(blanked)), list(found)


def _nesting(sheet: Sheet, table: Table, theirs: dict[str, str]) -> Problems:
    """Objects, and lists where one id is wanted, which would otherwise be stored as JSON text."""
    problems = []
    for ours, name in theirs.items():
        cells = sheet.cells[name]
        if ours not in table.unstored and (wrong := holds_objects(cells)).any():
            example = map_options({ours: path_into(name, cells.filter(wrong)[0])})
            problem = f"is nested: name a field in it, such as {example}"
        elif table.columns[ours] is Cell.ID and (wrong := is_json(cells, r'\[("|\d+,)')).any():
            problem = "is a list, and not one id"
        else:
            continue
        problems.append((name, pl.select(pl.when(wrong).then(pl.lit(problem))).to_series()))
    return problems


def _with_default_kinds(events: pl.DataFrame) -> pl.DataFrame:
    implied = pl.when(pl.col("rating").is_null()).then(pl.lit("save")).otherwise(pl.lit("rate"))
    return events.with_columns(pl.col("event").str.strip_chars().fill_null(implied))


def _with_unmentioned(rows: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """Note, where a file has any, the keys that each JSON object leaves out. An update keeps their old values."""
    texts = cells.select(pl.col(pl.String))
    names = [pl.when(column.is_null()).then(pl.lit(column.name)) for column in texts if column.has_nulls()]
    return rows.with_columns(pl.concat_list(names).list.drop_nulls().list.sort().alias(UNMENTIONED)) if names else rows


def _missing_ids(rows: pl.DataFrame, table: Table, event_names: dict[str, str]) -> Problems:
    missing = {name: pl.col(name).is_null() for name in table.required if rows[name].has_nulls()}
    if table is EVENTS and "item_id" in missing:  # A sign-in, or a request for more, has no item.
        missing["item_id"] &= kind_of_event(event_names).is_in(ABOUT_AN_ITEM)
    return [(name, rows.select(pl.when(test).then(pl.lit("is empty"))).to_series()) for name, test in missing.items()]


def _contradictions(rows: pl.DataFrame, key: str) -> pl.Series:
    """Rows that give one id different values. Choosing among them would make the result depend on row order."""
    disputed = rows.filter(pl.col(key).is_duplicated()).unique().filter(pl.col(key).is_duplicated())[key]
    problem = pl.when(pl.col(key).is_in(disputed.implode())).then(pl.lit("is on another line too, with other values"))
    return rows.select(problem).to_series()


def _describe(sheet: Sheet, problems: Problems, people: list[str]) -> pl.DataFrame:
    """The first problem of each row that has one."""
    found = [BAD_ROWS.to_frame()]
    for name, problem in problems:
        if (wrong := problem.is_not_null()).any():
            cells = sheet.cells.filter(wrong).cast(pl.String)
            quoted = ("'" + cells[name].str.slice(0, 60) + "' ").fill_null("'' ").replace("'' ", "")
            entries = {
                "line": sheet.lines.filter(wrong),
                "column": name,
                "cause": quoted + problem.filter(wrong).cast(pl.String),
                "row": cells.to_struct().struct.json_encode(),
            }
            owners = pl.concat_list([cells[each] for each in people] or pl.lit(None, pl.String))
            found.append(pl.DataFrame(entries).with_columns(user_ids=owners.list.filter(pl.element() != "")))
    return pl.concat(found).unique("line", keep="first")
