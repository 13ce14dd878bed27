"""Which files are still needed, in the lake and in this host's cache."""

import shutil

from sqlalchemy import Connection, select

from suggestry.artifacts.records import load_records
from suggestry.bundle.manifests import load_manifests
from suggestry.home import Home
from suggestry.releases.history import live_release
from suggestry.storage.lake import Stored
from suggestry.storage.schema import batches


def trim_cache(db: Connection, home: Home) -> None:
    """Keep those of the live release and the latest candidate."""
    manifests = load_manifests(db)
    wanted = [manifests[each] for each in (live_release(db), *list(manifests)[:1]) if each in manifests]
    checksums = {part.checksum for manifest in wanted for part in manifest.parts.values()}
    home.lake.trim_cache(checksums)
    for index in (home.path / "cache" / "search").glob("*"):
        if index.name not in checksums:
            shutil.rmtree(index)


def needed_files(db: Connection) -> list[Stored]:
    results = [*load_manifests(db).values(), *(record.result for record in load_records(db).values())]
    imported = [Stored(**stored) for stored in db.scalars(select(batches.c.stored))]
    return list({file.key: file for file in imported + [p for each in results for p in each.parts.values()]}.values())


def delete_unneeded_files(home: Home) -> None:
    """That includes whatever a crash left uncommitted. Hold `home.lock()`."""
    present = home.lake.keys()
    with home.state.write() as db:  # Which fails if the lock was lost before the listing ended.
        needed = needed_files(db)
    with home.state.read() as db:
        trim_cache(db, home)
    home.lake.delete(present - {file.key for file in needed})
