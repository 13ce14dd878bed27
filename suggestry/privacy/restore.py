"""Put a backup in place of what a home holds, in one transaction."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, func, select

from suggestry.core.errors import SuggestryError
from suggestry.ingest.posts.imports import repeat_withdrawals
from suggestry.privacy.backup import TABLES, copy_files, copy_rows
from suggestry.privacy.requests import request_erasures
from suggestry.privacy.scrubbing import finish_erasures, scrubbed_on_this_host
from suggestry.site.home import Home
from suggestry.storage import schema
from suggestry.storage.backup_folder import BackupFolder, Label
from suggestry.storage.bulk import among, replace_all
from suggestry.storage.claims import read_claim, write_claim
from suggestry.storage.eventlog.entries import users_in
from suggestry.storage.eventlog.erased_rows import erased_in
from suggestry.storage.eventlog.log import end_of_log, read_entries
from suggestry.storage.eventlog.tombstones import (
    digests_in,
    erased_among,
    has_key,
    keys_in,
    load_keys,
    load_tombstones,
    not_yet_scrubbed,
    tombstones_of,
)
from suggestry.storage.lake import CLAIM_PREFIX, Lake
from suggestry.storage.objects import MissingError
from suggestry.storage.schema import api_keys, link_revocations, log
from suggestry.storage.site import imported_files, is_empty, note_rewrite, site_id
from suggestry.storage.sqlite import Sqlite
from suggestry.storage.state import State, insert_new, replace_row

_STANDING = (schema.erasures, schema.erasure_keys, schema.backups, schema.ended_sessions, *schema.BY_READER)
"""In these the home's rows win, so a restore revives no user, subscription, link or session, and repeats no mail."""
_KEPT_GOING_BACK = (schema.notifications, schema.progress, schema.signing_secrets, schema.controls)
"""A site that goes back to its own backup keeps these: no notification repeats, and its links and rules still hold."""
_MERGED = (schema.traces, schema.feedback)
"""A site that goes back keeps its own rows beside the backup's, since its experiments are counted from them."""


def restore(home: Home, path: Path, *, force: bool = False) -> Label:
    folder = BackupFolder(path.expanduser().resolve())
    label = folder.verified_label()
    _make_way(home, label, force=force)
    with home.lock(), TemporaryDirectory(dir=home.folder("scratch")) as scratch:
        # Opening a database may migrate it, and a backup stays as it is.
        saved = State(Sqlite(Path(shutil.copy(folder.database, scratch))))
        with home.state.read() as db, saved.read() as source:
            keys = load_keys(source) + load_keys(db)
            tombstones = load_tombstones(db) | folder.tombstones(keys) | load_tombstones(source)
            tombstones |= tombstones_of((each for each in scrubbed_on_this_host(home) if has_key(each, keys)), keys)
            goes_back = site_id(db) == label.site and not is_empty(db)
            copy_files(source, folder.lake, home.lake)
            write_claim(home.lake, site_id(db))  # The import that the claim names may be about to go.
        if goes_back:
            repeat_withdrawals(home, saved)
        with saved.read() as source:
            _put_back(home, source, folder, tombstones, goes_back=goes_back)
        saved.database.engine.dispose()
    _restore_settings(folder, home)
    finish_erasures(Home(home.path))
    return label


def _make_way(home: Home, label: Label, *, force: bool) -> None:
    """A home with nothing in it becomes the backup's site, and so may take over a lake whose database was lost."""
    with home.state.write() as db:
        own, empty, has_its_lake = site_id(db), is_empty(db), read_claim(home.lake, label.site) is not None
        if not force and (not empty or (has_its_lake and home.lake.keys())):
            posts = "" if empty or own == label.site else ", and every post, since the backup is another site's"
            raise SuggestryError(
                f"{home.lake.objects.url() if empty else home.path} already holds a site. Pass --force to put it back "
                f"to {label.taken_at:%Y-%m-%d %H:%M} UTC, which discards the imports, builds and releases since{posts}."
            )
        if empty and own != label.site:
            home.lake.delete([CLAIM_PREFIX + own])
            db.execute(schema.site.update().values(id=label.site))
        if has_its_lake:
            write_claim(home.lake, label.site)


def _put_back(
    home: Home, source: Connection, folder: BackupFolder, tombstones: frozenset[str], *, goes_back: bool
) -> None:
    scrubbed = tombstones_of(
        source.scalars(select(schema.erasures.c.mark).filter_by(user_id=None)).all(), load_keys(source)
    )
    erased = {*_erased_users(source, home.lake, tombstones - scrubbed), *not_yet_scrubbed(source)}
    with home.state.write() as db:
        _replace_rows(source, db, goes_back=goes_back)
        home.state.database.count_on_from_rows(db)
        replace_all(db, schema.erasure_keys, [{"key": key} for key in keys_in(tombstones).difference(load_keys(db))])
        replace_all(db, schema.erasures, [{"mark": digest} for digest in digests_in(tombstones - load_tombstones(db))])
        request_erasures(db, erased)
        replace_row(db, schema.backups, path=str(folder.path))
        note_rewrite(db)


def _restore_settings(folder: BackupFolder, home: Home) -> None:
    """Only files that the home lacks, and never [storage] that would point a second home at the first one's stores."""
    for file in folder.settings.glob("*"):
        elsewhere = file.name == home.settings_file.name and Home(folder.settings).storage.model_fields_set
        if not (elsewhere or (home.path / file.name).exists()):
            shutil.copy(file, home.path)


def _erased_users(db: Connection, lake: Lake, tombstones: Collection[str]) -> Iterator[str]:
    """The backup's users who have these tombstones. A tombstone does not give away its id, so every id is tried."""
    if not tombstones:
        return
    for file in imported_files(db):
        with suppress(MissingError):  # The file of an undone import may be gone.
            yield from erased_in(lake.read(file), tombstones)
    yield from erased_among(
        {user for entry in read_entries(db, 0, end_of_log(db)) for user in users_in(entry)}, tombstones
    )
    for table in (schema.traces, schema.notifications, *schema.BY_READER):
        yield from erased_among(filter(None, db.scalars(select(table.c.user_id).distinct())), tombstones)


def _replace_rows(source: Connection, db: Connection, *, goes_back: bool) -> None:
    """Replace the home's rows with the backup's, except for those that must outlast a restore."""
    tables = [table for table in TABLES if not (goes_back and table in (*_KEPT_GOING_BACK, *_MERGED))]
    standing = {table: db.execute(select(table)).mappings().all() for table in _STANDING}
    if not standing[schema.erasures]:  # Every key that is kept costs a hash for each id.
        standing[schema.erasure_keys] = []
    revoked = {row["user_id"]: row["count"] for row in source.execute(select(link_revocations)).mappings()}
    standing[link_revocations] = [
        row for row in standing[link_revocations] if row["count"] >= revoked.get(row["user_id"], 0)
    ]
    keys = db.execute(select(api_keys)).mappings().all()
    for table in reversed(tables):
        # Later posts stay after the backup's log, so the service and the next build take them in.
        db.execute(log.delete().where(log.c.id <= end_of_log(source)) if table is log and goes_back else table.delete())
    # A post that was sent again after pruning is in both logs. Only the backup's entry keeps its unique identity.
    for is_repeated in among(log.c.identity, source.scalars(select(log.c.identity).where(log.c.identity.is_not(None)))):
        db.execute(log.update().where(is_repeated).values(identity=None))
    copy_rows(source, db, tables)
    # Only the feedback of erased readers has no events from which it can be counted again.
    if goes_back:
        db.execute(schema.feedback.delete().where(schema.feedback.c.reader != schema.ERASED_READER))
    for table in _MERGED if goes_back else ():
        for chunk in source.execute(select(table).execution_options(yield_per=10_000)).partitions():
            insert_new(db, table, table.c.keys(), chunk)
    for table, rows in standing.items():
        replace_all(db, table, rows)
    for key in keys:  # The same number may be another key's in the backup.
        if not db.execute(api_keys.update().filter_by(digest=key["digest"]).values(revoked=key["revoked"])).rowcount:
            db.execute(api_keys.insert(), {**key, "id": (db.scalar(select(func.max(api_keys.c.id))) or 0) + 1})
