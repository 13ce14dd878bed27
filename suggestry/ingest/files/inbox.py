"""The inbox: a file dropped in `inbox/<table>/` is imported, and moved to `inbox/done/` or `inbox/refused/`."""

import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, select

from suggestry.core.errors import DamagedError, StorageError, SuggestryError
from suggestry.data.tables import TABLES
from suggestry.ingest.connectors import Connector, advance_cursor
from suggestry.ingest.feeds.sources import import_sources
from suggestry.ingest.files.importing import Imported, ImportOptions
from suggestry.ingest.files.inbox_files import (
    DONE,
    FORCE_REPLACE,
    REFUSED,
    REPLACE,
    REPORT_SUFFIX,
    Dropped,
    files_of,
    waiting_files,
)
from suggestry.ingest.files.loose_files import scrub_dropped_file
from suggestry.ingest.formats.sheets import TextOptions
from suggestry.ingest.rows.times import DateOrder
from suggestry.site.home import Home
from suggestry.site.settings.ingest import InboxSettings, InboxTableSettings
from suggestry.storage.eventlog.tombstones import load_tombstones
from suggestry.storage.notices import notify
from suggestry.storage.schema import deliveries

_RECEIPT = "inbox:"
_QUOTED = re.compile(r"(?<!\w)(['\"]).*?\1(?!\w)", re.DOTALL)
_OPTION = re.compile(r"--([a-z]+(?:-[a-z]+)*)")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receipt:
    """What became of a dropped file. It quotes none of the file's values, so that it may be logged."""

    key: str
    refused: bool
    text: str


def empty_inbox(home: Home) -> None:
    """Import each waiting file by itself, so that a bad one holds up no other."""
    with home.lock():
        for dropped in waiting_files(home):
            try:
                imported = _import(home, dropped)
            except (StorageError, DamagedError):
                raise  # No fault of the file's, so it waits for the next time.
            except SuggestryError as error:
                _refuse(home, dropped, str(error))
            else:
                _accept(home, dropped, imported)


INBOX = Connector(
    "inbox", lambda home: [(str(each.path), each.path.stat().st_ctime) for each in waiting_files(home)], empty_inbox
)


def unreported_receipts(db: Connection) -> list[Receipt]:
    query = select(deliveries).where(deliveries.c.url.startswith(_RECEIPT)).order_by(deliveries.c.url)
    return [Receipt(row.url, row.etag == REFUSED, row.problem) for row in db.execute(query)]


def discard_receipts(db: Connection, receipts: list[Receipt]) -> None:
    db.execute(deliveries.delete().where(deliveries.c.url.in_([each.key for each in receipts])))


def _options(settings: InboxSettings, table: str, mode: str = "") -> ImportOptions:
    """What the command line would be given for a file in a table's folder."""
    given: InboxTableSettings = getattr(settings, table)
    return ImportOptions(
        mapping=settings.map.get(table, {}),
        replace=bool(mode),
        force=mode == FORCE_REPLACE,
        skip_bad_rows=given.skip_bad_rows,
        text=TextOptions(**given.model_dump(include=set(TextOptions.__dataclass_fields__))),
        date_order=DateOrder(given.date_order) if given.date_order else None,
        list_separator=given.list_separator,
        where=given.where,
        sql=given.sql,
        optional_keys=True,
    )


def _import(home: Home, dropped: Dropped) -> Imported:
    if not dropped.table:
        folders = ", ".join(f"inbox/{table}/" for table in TABLES)
        raise SuggestryError(f"{dropped.path} is in no table's folder. Those are {folders}.")
    table, options = TABLES[dropped.table], _options(home.settings.inbox, dropped.table, dropped.mode)
    return import_sources(home, table, [str(dropped.path)], options)


def _accept(home: Home, dropped: Dropped, imported: Imported) -> None:
    _scrub(home, done := _move(home, dropped, DONE))
    sentences = [f"Imported {imported.rows:,} rows of {dropped.table} from {dropped.path.name}."]
    sentences += [f"Replaced {each.partition}: {each.before:,} rows by {each.after:,}." for each in imported.replaced]
    if imported.erased_rows:
        sentences.append(f"Left out {imported.erased_rows:,} of erased users.")
    if imported.bad_rows:
        sentences.append(f"Left out {imported.bad_rows:,} bad rows, which are in {imported.bad_rows_file}.")
    if imported.ignored_columns:
        sentences.append(f"Columns left out: {', '.join(imported.ignored_columns)}.")
    if imported.absent_keys:
        sentences.append(f"No record has {', '.join(imported.absent_keys)}, which `where` or `sql` took for NULL.")
    sentences += imported.warnings
    if imported.id:
        sentences.append(f"`suggestry undo-import {imported.id}` takes it out.")
    logger.info("%s", text := " ".join(sentences))
    _keep_receipt(home, done, DONE, text)


def _refuse(home: Home, dropped: Dropped, reason: str) -> None:
    name, refused = dropped.path.name, _move(home, dropped, REFUSED)
    reason, advice = reason.replace(str(dropped.path), name), _advice(dropped, reason)
    (report := Path(f"{refused}{REPORT_SUFFIX}")).write_text(f"{reason}\n{advice}\n", encoding="utf-8")
    _scrub(home, refused, report)
    # The reason quotes the file's rows, which stay out of logs and notices.
    masked = _QUOTED.sub("(a value)", reason)
    _keep_receipt(home, refused, REFUSED, f"Refused {name}. {masked}\n{advice}\nThe values are in {report}.")
    message = f"The inbox refused {name}. The reason is in {report}."
    logger.warning("%s", message)
    notify(home.state, home.settings.notices, f"refused:{report.name}", message)


def _advice(dropped: Dropped, reason: str) -> str:
    """How to do from the inbox what the reason advises for the command line."""
    table = dropped.table or "<table>"
    places = {name: f"`{name}` under [inbox.{table}] in suggestry.toml" for name in InboxTableSettings.model_fields}
    places |= {
        "map": f'the table [inbox.map.{table}] in suggestry.toml, with a line such as user_id = "person"',
        "replace": f"the folder inbox/{table}/{REPLACE}/",
        "force": f"the folder inbox/{table}/{FORCE_REPLACE}/",
    }
    named = {option: places.get(option.replace("-", "_")) for option in _OPTION.findall(reason)}
    lines = [f"For the inbox, --{option} is {place}." for option, place in named.items() if place]
    folder = Path("inbox", table, dropped.mode)
    return "\n".join([*lines, f"To try again, move it from inbox/{REFUSED}/ to {folder}/."])


def _move(home: Home, dropped: Dropped, outcome: str) -> Path:
    folder = home.folder("inbox", outcome, dropped.table or "")
    return dropped.path.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{dropped.path.name}")


def _scrub(home: Home, *paths: Path) -> None:
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    for path in paths if tombstones else ():
        for file in files_of(path):
            scrub_dropped_file(home, file, tombstones)


def _keep_receipt(home: Home, moved: Path, outcome: str, text: str) -> None:
    with home.state.write() as db:
        advance_cursor(db, [(_RECEIPT + moved.name, outcome, text)])
