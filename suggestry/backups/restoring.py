"""Put a backup in place of what a home holds, in one transaction."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, func, select

from suggestry.backups.copying import TABLES, copy_files, copy_rows
from suggestry.backups.folder import BackupFolder, Label
from suggestry.erasure.marks import erased_among, load_marks
from suggestry.erasure.requests import request_erasure
from suggestry.erasure.rows import erased_in
from suggestry.erasure.scrubbing import finish_erasures
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.online.log import end_of_log, read_entries, users_in
from suggestry.storage import schema
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.site import note_rewrite, site_id
from suggestry.storage.sqlite import Sqlite
from suggestry.storage.state import State, replace_row

_STANDING = (schema.erasures, schema.unsubscribed, schema.digests, schema.api_keys, schema.backups)
"""Here the home's rows win, so that a restore revives no user, subscription or revoked key, and repeats no digest."""


def restore(home: Home, path: Path, *, force: bool = False) -> Label:
    folder = BackupFolder(path.expanduser().resolve())
    label = folder.label()
    _restore_settings(folder, home)
    home = Home(home.path)
    with home.lock(), TemporaryDirectory(dir=home.folder("scratch")) as scratch:
        with home.state.read() as db:
            marks = load_marks(db) | folder.marks()
            if not force and (end_of_log(db) or db.scalar(select(func.count(schema.imports.c.id)))):
                raise SuggestryError(
                    f"{home.path} already holds a site. Pass --force to put it back to {label.taken_at:%Y-%m-%d %H:%M} "
                    "UTC, which discards the imports, builds and releases since."
                )
        # Opening a database may migrate it, and a backup stays as it is.
        saved = State(Sqlite(Path(shutil.copy(folder.database, scratch))))
        with saved.read() as source:
            copy_files(source, folder.lake, home.lake)
            scrubbed = set(source.scalars(select(schema.erasures.c.mark).filter_by(user_id=None)))
            erased = set(_erased_since(source, folder.lake, (marks | load_marks(source)) - scrubbed))
            with home.state.write() as db:
                _replace_rows(source, db, same_site=site_id(db) == label.site)
                home.state.database.count_on_from_rows(db)
                for mark in marks - load_marks(db):
                    replace_row(db, schema.erasures, mark=mark)
                for user_id in erased:
                    request_erasure(db, user_id)
                replace_row(db, schema.backups, path=str(folder.path))
                note_rewrite(db)
        saved.database.engine.dispose()
    finish_erasures(home)
    return label


def _restore_settings(folder: BackupFolder, home: Home) -> None:
    """Only files that the home lacks, and never [storage] that would point a second home at the first one's stores."""
    for file in folder.settings.glob("*"):
        elsewhere = file.name == home.settings_file.name and Home(folder.settings).storage.model_fields_set
        if not (elsewhere or (home.folder() / file.name).exists()):
            shutil.copy(file, home.path)


def _replace_rows(source: Connection, db: Connection, *, same_site: bool) -> None:
    standing = {table: db.execute(select(table)).mappings().all() for table in _STANDING}
    for table in reversed(TABLES):
        # What has been posted since carries on from the backup's log, so the service and the next build take it in.
        keeps_its_end = table is schema.log and same_site
        db.execute(table.delete().where(table.c.id <= end_of_log(source)) if keeps_its_end else table.delete())
    if same_site:
        db.execute(schema.log.update().values(identity=None))  # A retry may have come again after its first was pruned.
    copy_rows(source, db, TABLES)
    for table, rows in standing.items():
        for row in rows:
            replace_row(db, table, **row)


def _erased_since(db: Connection, lake: Lake, marks: Collection[str]) -> Iterator[str]:
    """A mark does not give away its id, so every id in the backup is tried."""
    if not marks:
        return
    for stored in db.scalars(select(schema.batches.c.stored)).all():
        yield from erased_in(lake.read(Stored(**stored)), marks)
    yield from erased_among({user for entry in read_entries(db, 0, end_of_log(db)) for user in users_in(entry)}, marks)
    for table in (schema.traces, schema.notifications, schema.digests, schema.unsubscribed):
        yield from erased_among(filter(None, db.scalars(select(table.c.user_id).distinct())), marks)
