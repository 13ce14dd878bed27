"""Take users out of the files that lie in a home's inbox and among its bad rows."""

import io
import logging
import os
import re
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.core.formats import Format, format_of, replacing, write_rows
from suggestry.data.tables import TABLES, Cell, Table
from suggestry.ingest.files.inbox_files import REPORT_SUFFIX, is_being_written, is_draft
from suggestry.ingest.formats.nested import with_fields
from suggestry.ingest.formats.parts import unzipped
from suggestry.ingest.formats.readers import read_sheet
from suggestry.ingest.formats.sheets import Sheet, TextOptions, UnreadableError
from suggestry.ingest.rows.bad_rows import BAD_ROWS, FOLDER, bad_rows_without
from suggestry.ingest.rows.cells import split_lists
from suggestry.ingest.rows.columns import is_header, match_columns
from suggestry.ingest.rows.parsing import cells_of
from suggestry.site.home import Home
from suggestry.site.settings.ingest import InboxTableSettings
from suggestry.storage.eventlog.erased_rows import (
    AUTHORS,
    PEOPLE,
    erased_in,
    mentions_erased,
    rows_mentioning,
    without_users,
)

logger = logging.getLogger(__name__)


def scrub_loose_files(home: Home, tombstones: Collection[str]) -> None:
    """Take erased users out of the inbox and the files of bad rows. A file is rewritten only if it names one."""
    if not tombstones:
        return
    with home.lock():
        for path in sorted(path for path in (home.path / "inbox").rglob("*") if path.is_file()):
            if is_being_written(path):
                logger.warning("%s is still being written. Erased users are left out when it is imported.", path)
            else:
                scrub_dropped_file(home, path, tombstones)
        for path in sorted((home.path / FOLDER).glob("*")):
            _scrub_bad_rows(path, tombstones)


def scrub_dropped_file(home: Home, path: Path, tombstones: Collection[str]) -> None:
    """Scrub one file of the inbox. It keeps its modification time, and so its place in the order of import.

    A file that cannot be rewritten is deleted, unless it is still waiting to be imported.
    """
    before, folders = path.stat(), path.relative_to(home.path / "inbox").parent.parts
    table = next((TABLES[name] for name in folders[:2] if name in TABLES), None)
    is_waiting = table is not None and folders[0] == table.name and not is_draft(path)
    if path.name.endswith(REPORT_SUFFIX):
        _scrub_report(path, tombstones)
    elif _scrub_rows(home, path, table, tombstones, by_columns_only=is_waiting):
        pass
    elif is_waiting:
        logger.warning("%s cannot be rewritten. Erased users are left out when it is imported.", path)
    elif not _scrub_lines(path, tombstones):
        path.unlink()
        logger.warning("%s is deleted: erased users cannot be taken out of it.", path)
        return
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def _scrub_rows(
    home: Home, path: Path, table: Table | None, tombstones: Collection[str], *, by_columns_only: bool
) -> bool:
    """Scrub a file by its columns, so that erasing user 7 spares the rows about item 7. False if it cannot be."""
    inbox = home.settings.inbox
    given = getattr(inbox, table.name) if table else InboxTableSettings()
    mapping = inbox.map.get(table.name, {}) if table else {}
    layout = given.model_dump(include=set(TextOptions.__dataclass_fields__), exclude_defaults=True)
    try:
        text = TextOptions(**layout, is_header=lambda names: not table or is_header(names, table, mapping))
        sheet = read_sheet(path, text)
    except SuggestryError:
        return False
    theirs, (opened, _) = None, with_fields(sheet, mapping.values())
    with suppress(SuggestryError):
        theirs = match_columns(opened, table, mapping) if table and not given.sql else None
    if table and theirs and {theirs.get(AUTHORS)} <= {None, *sheet.cells.columns}:
        cells = _cells_without(opened, table, theirs, tombstones).select(sheet.cells.columns)
    elif by_columns_only or sheet.separator or sheet.header_line or not sheet.cells.width:
        return False  # Its header may be a row, and its separator another, so it is searched line by line.
    else:
        cells = sheet.cells.filter(~rows_mentioning(sheet.cells, tombstones))
    broken = [each.text for each in sheet.broken if not mentions_erased(each.text, tombstones)]
    if len(broken) < len(sheet.broken) or not cells.equals(sheet.cells):
        try:
            file_format = format_of(path)
        except SuggestryError:  # An archive or a workbook.
            return False
        if layout and by_columns_only:  # It would be written in another layout than the one that its import expects.
            return False
        with replacing(path) as file:
            if file_format in (Format.JSON, Format.JSON_LINES):
                # A null cell is a key that its object left out.
                records = ({key: cell for key, cell in row.items() if cell is not None} for row in cells.to_dicts())
                file.write(msgspec.json.Encoder().encode_lines(records))
            else:
                write_rows(cells, file, file_format)
            file.writelines(f"{text}\n".encode() for text in broken)
    return True


def _cells_without(sheet: Sheet, table: Table, theirs: dict[str, str], tombstones: Collection[str]) -> pl.DataFrame:
    named = pl.DataFrame(
        {ours: cells_of(sheet, theirs[ours], Cell.ID).cast(pl.String) for ours in PEOPLE if ours in theirs}
    )
    if "visitor_id" in theirs:
        visitors = cells_of(sheet, theirs["visitor_id"], Cell.ID).cast(pl.String)
        users = named.get_column("user_id", default=visitors)
        named = users.replace("", None).fill_null(visitors).to_frame("user_id")
    if AUTHORS in theirs:
        named = split_lists(sheet.cells[theirs[AUTHORS]]).to_frame(AUTHORS)
    if not (erased := erased_in(named, tombstones)):
        return sheet.cells
    kept = without_users(table, named.with_row_index(), erased)
    if AUTHORS not in theirs:
        return sheet.cells[kept["index"]]
    others = pl.Series([msgspec.json.encode(authors).decode() for authors in kept[AUTHORS].to_list()])
    changed = kept[AUTHORS].list.len() < named[AUTHORS].list.len()
    return sheet.cells.with_columns(pl.when(changed).then(others).otherwise(theirs[AUTHORS]).alias(theirs[AUTHORS]))


def _scrub_lines(path: Path, tombstones: Collection[str]) -> bool:
    """Drop each line that mentions a user, if the file is UTF-8 text."""
    try:
        with path.open("rb") as file:
            text = unzipped(path, file).read().decode("utf-8-sig")
    except (OSError, EOFError, zlib.error, UnicodeError, UnreadableError):
        return False
    if "\0" in text:
        return False
    lines = io.StringIO(text, newline="").readlines()
    if len(kept := [line for line in lines if not mentions_erased(line, tombstones)]) < len(lines):
        with replacing(path) as file:
            file.write("".join(kept).encode())
    return True


def _scrub_report(path: Path, tombstones: Collection[str]) -> None:
    """Scrub the quoted values in the report of a refused file. Its other numbers are line numbers, not ids."""
    report = path.read_text("utf-8", "replace")
    scrubbed = re.sub(
        r"(?<!\w)(['\"]).*?\1(?!\w)",
        lambda value: "(erased)" if mentions_erased(value[0], tombstones) else value[0],
        report,
    )
    if scrubbed != report:
        with replacing(path) as file:
            file.write(scrubbed.encode())


def _scrub_bad_rows(path: Path, tombstones: Collection[str]) -> None:
    try:
        bad = pl.read_ndjson(path.read_bytes(), schema={"file": pl.String, **BAD_ROWS})
    except pl.exceptions.PolarsError:
        _scrub_lines(path, tombstones)
        return
    if not (kept := bad_rows_without(bad, tombstones)).equals(bad):
        with replacing(path) as file:
            kept.write_ndjson(file)
