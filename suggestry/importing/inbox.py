"""The inbox: files dropped in `inbox/<table>/` are imported, and then moved to `inbox/done/` or `inbox/refused/`."""

import logging
import time
from datetime import UTC, datetime
from pathlib import Path

from suggestry.data.tables import TABLES
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.importing.files import ImportOptions, import_files
from suggestry.notices import notify

SETTLING_SECONDS = 10
"""How long a file must go unchanged before it counts as fully written."""
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")

logger = logging.getLogger(__name__)


def waiting_files(home: Home) -> list[Path]:
    """Oldest first."""
    found = [path for table in TABLES for path in home.folder("inbox", table).iterdir() if path.is_file()]
    finished = [path for path in found if not path.name.startswith((".", "~")) and path.suffix not in _UNFINISHED]
    changed = sorted((path.stat().st_mtime, path) for path in finished)
    return [path for moment, path in changed if abs(time.time() - moment) >= SETTLING_SECONDS]


def empty_inbox(home: Home) -> None:
    """Import each waiting file by itself, so that a bad one holds up no other."""
    settings = home.settings
    with home.lock():
        for path in waiting_files(home):
            table = path.parent.name
            try:
                imported = import_files(home, TABLES[table], [path], ImportOptions(settings.inbox.map.get(table, {})))
            except SuggestryError as error:
                report = Path(f"{_move(home, path, 'refused')}.error.txt")
                report.write_text(f"{error}\n", encoding="utf-8")
                # The cause quotes the file's rows, which stay out of logs and notices.
                message = f"The inbox refused {path.name}. The reason is in {report}."
                logger.warning("%s", message)
                notify(home.state, settings.notices, f"refused:{report.name}", message)
            else:
                _move(home, path, "done")
                logger.info("Imported %s rows of %s from %s.", f"{imported.rows:,}", table, path.name)


def _move(home: Home, path: Path, outcome: str) -> Path:
    folder = home.folder("inbox", outcome, path.parent.name)
    return path.rename(folder / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{path.name}")
