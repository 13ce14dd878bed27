"""Import files into a home, all or none."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data.tables import ITEMS, METADATA_PREFIX, Table
from suggestry.ingest.announcements import MAX_ANNOUNCED, announcing_items
from suggestry.ingest.current import current_rows, imported_items, withheld_items
from suggestry.ingest.feeds.merging import ORIGIN, SOURCE, Articles, merge_articles, split_articles
from suggestry.ingest.files.summary import Matching, Replacement, Summary, match_catalogue, replacements, summarise
from suggestry.ingest.formats.parts import Opener
from suggestry.ingest.formats.readers import read_sheet
from suggestry.ingest.formats.reshaping import result_of, rows_where
from suggestry.ingest.formats.sheets import Sheet, TextOptions
from suggestry.ingest.ledger import by_partition, record_import, set_undone, store_batches
from suggestry.ingest.rows.bad_rows import refusal, with_files, write_bad_rows
from suggestry.ingest.rows.columns import is_header
from suggestry.ingest.rows.parsing import Parsed, parse_sheet
from suggestry.ingest.rows.times import DateOrder
from suggestry.site.home import Home
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.tombstones import load_tombstones


@dataclass(frozen=True)
class ImportOptions:
    mapping: dict[str, str] = field(default_factory=dict)
    """The files' name for each of our columns."""
    replace: bool = False
    force: bool = False
    skip_bad_rows: bool = False
    text: TextOptions = field(default_factory=TextOptions)
    date_order: DateOrder | None = None
    list_separator: str | None = None
    where: str | None = None
    """A DuckDB condition on the file's own columns."""
    sql: str | None = None
    """A query that reshapes the table `file`, after `where`."""
    optional_keys: bool = False
    """Whether `where` and `sql` take a key that no record has for NULL, as they must if they serve many files."""
    is_feed: bool = False
    """Whether the files are feeds, whatever their names."""
    post_types: tuple[str, ...] = ()
    """The types that are taken from a WordPress export, besides posts."""
    minutes: float | None = None
    """How long to spend on a sitemap's pages, if not the default."""
    is_routine: bool = False
    """Whether these are a poll's articles, which can wait for the daily build unless there are too many to announce."""


@dataclass(frozen=True)
class Imported(Summary, Matching):
    id: int | None
    """None if every row was left out."""
    partitions: list[str]
    replaced: list[Replacement]
    ignored_columns: list[str]
    served_columns: list[str]
    """The site's own columns of items, which are served as `metadata`."""
    absent_columns: list[str]
    """Which of `event` and `timestamp` a file of events lacks."""
    absent_keys: list[str]
    """The keys that `where` or `sql` names and no record has, which were taken for NULL."""
    erased_rows: int
    bad_rows: int
    bad_rows_file: Path | None
    warnings: list[str]
    """What a feed or an export left out, or may have."""


def import_files(
    home: Home,
    table: Table,
    paths: Sequence[Path],
    options: ImportOptions | None = None,
    opener: Opener | None = None,
    on_step: Callable[[str], object] = lambda step: None,
) -> Imported:
    """Import files into a table. Nothing is written until every file has been read and accepted."""
    options = options or ImportOptions()
    files = [parse_file(path, table, options, home.settings.events.names, opener, on_step) for path in paths]
    if not home.path.exists():  # A first import that is refused makes no home.
        _refuse_unless_usable(paths, files, options)

    with home.lock():
        with home.state.read() as db:
            tombstones = load_tombstones(db)
        files = [file.without_erased(table, tombstones) for file in files]
        _refuse_unless_usable(paths, files, options)
        rows, flags = _rows_to_store(home, files, options)
        bad = pl.concat([file.bad for file in files] or [pl.DataFrame()])
        on_step("Sorting")
        summary, partitions = summarise(table, rows, home.settings.events.names), by_partition(table, rows + flags)
        for file in files:
            summary = replace(summary, filtered_out=dict(Counter(summary.filtered_out) + Counter(file.filtered_out)))
        replaced = replacements(home, table, partitions, force=options.force) if options.replace else []
        matching = match_catalogue(home, table, rows)
        on_step("Storing")
        bad_rows_file = write_bad_rows(home, table.name, bad) if bad.height else None
        number, names = None, [path.name for path in paths]
        if stored := store_batches(home.lake, table, partitions):
            with home.state.write() as db, announcing_items(db, home, table, rows + flags):
                waits = options.is_routine and summary.rows <= MAX_ANNOUNCED
                number = record_import(
                    db, table.name, names, stored, log_offset=end_of_log(db), replaces=options.replace, waits=waits
                )

    return Imported(
        **vars(summary),
        id=number,
        partitions=list(partitions),
        replaced=replaced,
        ignored_columns=sorted({name for file in files for name in file.ignored_columns}),
        served_columns=sorted(
            {
                name.removeprefix(METADATA_PREFIX)
                for each in rows
                for name in each.columns
                if name.startswith(METADATA_PREFIX)
            }
        ),
        absent_columns=sorted({name for file in files for name in file.absent_columns}),
        absent_keys=sorted({name for file in files for name in file.absent_keys}),
        **vars(matching),
        erased_rows=sum(file.erased for file in files),
        bad_rows=bad.height,
        bad_rows_file=bad_rows_file,
        warnings=[],
    )


def _rows_to_store(
    home: Home, files: list[Parsed], options: ImportOptions
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Each file's rows, and for a feed or a CMS export the extra rows that hide or unhide its articles."""
    if not (articles := [replace(file.articles, published=file.rows) for file in files if file.articles]):
        return [file.rows for file in files], []
    known = current_rows(home, ITEMS), imported_items(home), withheld_items(home)
    batches, flags = merge_articles(articles, *known, replacing=options.replace)
    return [batches.pop(0) if file.articles else file.rows for file in files], [flags]


def undo_import(home: Home, number: int, *, redo: bool = False) -> None:
    with home.lock(), home.state.write() as db, announcing_items(db, home, ITEMS, []):
        set_undone(db, number, undone=not redo)


def parse_file(
    path: Path,
    table: Table,
    options: ImportOptions,
    event_names: dict[str, str],
    opener: Opener | None = None,
    on_step: Callable[[str], object] = lambda step: None,
) -> Parsed:
    on_step(f"Reading {path.name}")
    text = replace(options.text, is_header=lambda names: is_header(names, table, options.mapping))
    sheet = read_sheet(path, text, opener)
    on_step(f"Checking {path.name}")
    if table is not ITEMS or ORIGIN not in sheet.cells.columns:
        return _parse(path, sheet, table, options, event_names)
    published, withheld = split_articles(sheet)
    parsed = _parse(path, published, table, options, event_names)
    others = parsed.rows.clear()
    if count := withheld.cells.height:  # They are parsed only to find their items, whose ids `--map` may change.
        others = _parse(path, withheld, table, replace(options, where=None), event_names).rows
        parsed = replace(parsed, filtered_out=parsed.filtered_out | {"not published": count})
    first = sheet.cells.row(0, named=True)
    has_own_ids = {*parsed.rows["item_id"], *others["item_id"]} <= set(sheet.cells["item_id"])
    articles = Articles(first[ORIGIN], first.get(SOURCE) or first[ORIGIN], parsed.rows, others, has_own_ids)
    return replace(parsed, articles=articles)


def _parse(path: Path, sheet: Sheet, table: Table, options: ImportOptions, event_names: dict[str, str]) -> Parsed:
    optional = options.optional_keys and not sheet.separator  # A header names even the columns that are blank.
    try:
        read = sheet.cells.height
        sheet = rows_where(sheet, options.where, optional_keys=optional) if options.where and read else sheet
        unwanted = {"not meeting the condition": read - sheet.cells.height} if sheet.cells.height < read else {}
        if options.sql and sheet.cells.width:
            sheet = result_of(sheet, options.sql, f"{path} after --sql", optional_keys=optional)
        parsed = parse_sheet(
            sheet,
            table,
            mapping=options.mapping,
            event_names=event_names,
            now=datetime.now(UTC),
            date_order=options.date_order,
            list_separator=options.list_separator,
        )
    except SuggestryError as error:
        raise SuggestryError(f"{path}: {error}") from error
    return replace(parsed, bad=with_files(parsed.bad, sheet.parts), filtered_out=unwanted | parsed.filtered_out)


def _refuse_unless_usable(paths: Sequence[Path], files: list[Parsed], options: ImportOptions) -> None:
    if not files:
        return
    bad, any_good = pl.concat(file.bad for file in files), any(file.rows.height for file in files)
    if bad.height and not (options.skip_bad_rows and any_good):
        raise SuggestryError(refusal(bad, any_good=any_good))
    if not (any_good or any(file.erased or file.filtered_out for file in files)):
        raise SuggestryError(f"{', '.join(map(str, paths))}: there are no rows to import.")
