"""Take a backup."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from suggestry.backup_folder import BackupFolder, Label
from suggestry.backups.copying import TABLES, copy_files, copy_rows
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.storage.objects import sync
from suggestry.storage.schema import backups
from suggestry.storage.site import site_id
from suggestry.storage.sqlite import Sqlite
from suggestry.storage.state import REVISION, State, replace_row


def back_up(home: Home, path: Path) -> Label:
    """The site as of one moment. Builds wait for it, and the service does not."""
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
        copy.database.engine.dispose()  # Which leaves the database in one file.
        sync(folder.database)
        folder.settings.mkdir()
        for file in (*home.path.glob("*.toml"), *home.path.glob("*.py")):
            shutil.copy(file, folder.settings)
        # Under the lock, since an erasure that is waiting for it tells only finished backups.
        folder.finish(label := Label(REVISION, site, moment, folder.checksum()))
    return label
