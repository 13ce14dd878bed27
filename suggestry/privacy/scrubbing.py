"""Take erased users out of everything that is stored. Each step can be repeated, so a crash only puts it off."""

import shutil

from sqlalchemy import select

from suggestry.ingest.files.loose_files import scrub_loose_files
from suggestry.privacy.devices import erase_devices
from suggestry.privacy.feedback import suggestions_of
from suggestry.privacy.lake import scrub_lake
from suggestry.privacy.tables import scrub_tables
from suggestry.releases.retention import delete_unneeded_files
from suggestry.site.home import Home
from suggestry.storage.backup_folder import tell_backups
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.tombstones import digests_in, keys_in, load_tombstones, not_yet_scrubbed, tombstones_of
from suggestry.storage.schema import erasures

_HOST_NOTE = "erased.txt"


def finish_erasures(home: Home) -> None:
    """Scrub every user whose erasure has been requested."""
    with home.state.read() as db:
        asked = not_yet_scrubbed(db)
    if asked:
        with home.lock():
            erase_devices(home, asked)
    with home.state.read() as db:
        pending = db.execute(select(erasures).where(erasures.c.user_id.is_not(None))).all()
    _scrub_this_host(home)
    if not pending:
        return
    user_ids = {row.user_id for row in pending if row.user_id}
    settled = [erasures.update().where(each) for each in among(erasures.c.mark, (row.mark for row in pending))]
    with home.lock():
        if user_ids:
            suggested = suggestions_of(home, user_ids)
            scrub_lake(home, user_ids, suggested)
            scrub_tables(home.state, user_ids, suggested)
        delete_unneeded_files(home)
        shutil.rmtree(home.folder("scratch"))
        # The id must be gone before the purge. An empty id says that the purge is still due.
        with home.state.write() as db:
            for settle in settled:
                db.execute(settle.values(user_id=""))
        home.state.database.purge()
        with home.state.write() as db:
            for settle in settled:
                db.execute(settle.where(erasures.c.user_id == "").values(user_id=None))


def scrubbed_on_this_host(home: Home) -> list[str]:
    """The digests of the users who are out of this host's own files. This record outlives a lost database."""
    note = home.path / _HOST_NOTE
    return note.read_text().split() if note.exists() else []


def _scrub_this_host(home: Home) -> None:
    """Scrub this host's inbox and bad rows, and tell its backups. An erasure on another host cannot reach them."""
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    if new := digests_in(tombstones).difference(scrubbed_on_this_host(home)):
        with home.lock():
            tell_backups(home.state)
            scrub_loose_files(home, tombstones_of(new, keys_in(tombstones)))
            (home.path / _HOST_NOTE).write_text("\n".join(sorted(digests_in(tombstones))))
