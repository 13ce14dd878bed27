"""The inbox: a file dropped in `inbox/<table>/` is imported and deleted, or else moved to `inbox/refused/`."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from suggestry.data.tables import TABLES
from suggestry.erasure.loose_files import scrub_dropped_file
from suggestry.erasure.marks import load_marks
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.importing.dropped import REPORT_SUFFIX, waiting_files
from suggestry.importing.files import ImportOptions, import_files
from suggestry.notices import notify

__all__ = ["empty_inbox", "waiting_files"]

logger = logging.getLogger(__name__)


def empty_inbox(home: Home) -> None:
    """Import each waiting file by itself, so that a bad one holds up no other."""
    with home.lock():
        for path in waiting_files(home):
            table = path.parent.name
            options = ImportOptions(home.settings.inbox.map.get(table, {}))
            try:
                imported = import_files(home, TABLES[table], [path], options)
            except SuggestryError as error:
                _refuse(home, path, str(error))
                continue
            path.unlink()  # The lake has its rows, where erasure can reach them.
            erased = f" Left out {imported.erased_rows:,} of erased users." if imported.erased_rows else ""
            unused = f" Columns left out: {', '.join(imported.ignored_columns)}." if imported.ignored_columns else ""
            logger.info("Imported %s rows of %s from %s.%s%s", f"{imported.rows:,}", table, path.name, erased, unused)


def _refuse(home: Home, path: Path, reason: str) -> None:
    folder = home.folder("inbox", "refused", path.parent.name)
    refused = path.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")
    (report := Path(f"{refused}{REPORT_SUFFIX}")).write_text(f"{reason}\n", encoding="utf-8")
    with home.state.read() as db:
        marks = load_marks(db)
    for each in (refused, report) if marks else ():
        scrub_dropped_file(home, each, marks)
    # The reason quotes the file's rows, which stay out of logs and notices.
    message = f"The inbox refused {path.name}. The reason is in {report}."
    logger.warning("%s", message)
    notify(home.state, home.settings.notices, f"refused:{report.name}", message)
