"""The inbox: a file dropped in `inbox/<table>/` is imported, and moved to `inbox/done/` or `inbox/refused/`."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from suggestry.data.tables import TABLES
from suggestry.errors import DamagedError, StorageError, SuggestryError
from suggestry.eventlog.tombstones import load_tombstones
from suggestry.home import Home
from suggestry.ingest.connectors import Connector
from suggestry.ingest.files import ImportOptions, import_files
from suggestry.ingest.inbox_files import REPORT_SUFFIX, waiting_files
from suggestry.ingest.loose_files import scrub_dropped_file
from suggestry.notices import notify

logger = logging.getLogger(__name__)


def empty_inbox(home: Home) -> None:
    """Import each waiting file by itself, so that a bad one holds up no other."""
    with home.lock():
        for path in waiting_files(home):
            table = path.parent.name
            options = ImportOptions(home.settings.inbox.map.get(table, {}))
            try:
                imported = import_files(home, TABLES[table], [path], options)
            except (StorageError, DamagedError):
                raise  # No fault of the file's, so it waits for the next time.
            except SuggestryError as error:
                _refuse(home, path, str(error))
                continue
            _scrub(home, _move(home, path, "done"))
            erased = f" Left out {imported.erased_rows:,} of erased users." if imported.erased_rows else ""
            unused = f" Columns left out: {', '.join(imported.ignored_columns)}." if imported.ignored_columns else ""
            logger.info("Imported %s rows of %s from %s.%s%s", f"{imported.rows:,}", table, path.name, erased, unused)


INBOX = Connector(
    "inbox", lambda home: [(str(path), path.stat().st_ctime) for path in waiting_files(home)], empty_inbox
)


def _move(home: Home, path: Path, outcome: str) -> Path:
    folder = home.folder("inbox", outcome, path.parent.name)
    return path.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")


def _scrub(home: Home, *paths: Path) -> None:
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    for path in paths if tombstones else ():
        scrub_dropped_file(home, path, tombstones)


def _refuse(home: Home, path: Path, reason: str) -> None:
    refused = _move(home, path, "refused")
    (report := Path(f"{refused}{REPORT_SUFFIX}")).write_text(f"{reason}\n", encoding="utf-8")
    _scrub(home, refused, report)
    # The reason quotes the file's rows, which stay out of logs and notices.
    message = f"The inbox refused {path.name}. The reason is in {report}."
    logger.warning("%s", message)
    notify(home.state, home.settings.notices, f"refused:{report.name}", message)
