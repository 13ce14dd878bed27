"""Take a backup, by copying a site's rows and files between stores of either kind."""

import logging
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, Table, select

from suggestry.core.errors import DamagedError, SuggestryError
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.releases.retention import needed_files
from suggestry.site.home import Home
from suggestry.storage.backup_folder import BackupFolder, Label
from suggestry.storage.lake import Lake
from suggestry.storage.objects import sync
from suggestry.storage.schema import backups, metadata, quotas, site
from suggestry.storage.site import imported_files, site_id
from suggestry.storage.sqlite import Sqlite
from suggestry.storage.state import REVISION, State, replace_row

TABLES = [table for table in metadata.sorted_tables if table not in (site, quotas)]
"""Each after those that it refers to. A site's id belongs with its lake, and quotas must not outlast their expiry."""
_ROWS_AT_A_TIME = 10_000

logger = logging.getLogger(__name__)


def back_up(home: Home, path: Path) -> Label:
    """Copy the site as of one moment. Builds wait for it, and the service does not."""
    folder = BackupFolder(path.expanduser().resolve())
    if folder.path.exists() and any(folder.path.iterdir()):
        raise SuggestryError(f"{path} is not empty. Each backup needs a folder of its own.")
    if folder.path.is_relative_to(home.path / "lake"):
        raise SuggestryError("A backup cannot be kept in the lake, where pruning would delete it.")
    with home.lock():
        finish_erasures(home)
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.path.chmod(0o700)
        with home.state.write() as db:
            replace_row(db, backups, path=str(folder.path))
        copy = State(Sqlite(folder.database))
        with home.state.read() as source, copy.write() as target:
            site, moment = site_id(source), datetime.now(UTC)
            copy_rows(source, target, TABLES)
        with copy.read() as db:
            copy_files(db, home.lake, folder.lake)
        copy.database.engine.dispose()  # Closing it merges the write-ahead log into the file.
        sync(folder.database)
        folder.settings.mkdir()
        for file in (*home.path.glob("*.toml"), *home.path.glob("*.py")):
            shutil.copy(file, folder.settings)
        # Finish under the lock: an erasure that is waiting for it is recorded only in finished backups.
        folder.finish(label := Label(REVISION, site, moment, folder.checksum()))
    return label


def copy_rows(source: Connection, target: Connection, tables: Iterable[Table]) -> None:
    for table in tables:
        rows = source.execute(select(table).execution_options(yield_per=_ROWS_AT_A_TIME))
        for chunk in rows.mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in chunk])


def copy_files(db: Connection, source: Lake, target: Lake) -> None:
    """Copy and verify the files that the database refers to. Only imports, which nothing can compute, must be whole."""
    imported, present = {file.key for file in imported_files(db, undone=False)}, target.keys()
    for file in needed_files(db):
        try:
            if not (file.key in present and target.is_sound(file)):
                target.copy_from(source, file)
        except DamagedError as error:
            if file.key in imported:
                raise
            logger.warning("A file was left out. %s", error)
            target.delete([file.key])
