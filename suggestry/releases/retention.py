"""Which files are still needed, in the lake and in this host's cache."""

import shutil

from sqlalchemy import Connection

from suggestry.artifacts.records import load_records
from suggestry.bundle.manifests import load_manifests
from suggestry.home import Home
from suggestry.releases.history import live_release
from suggestry.storage.lake import Stored
from suggestry.storage.site import imported_files


def trim_cache(db: Connection, home: Home) -> None:
    """Keep only this host's copies of the live release and the latest candidate."""
    manifests = load_manifests(db)
    wanted = [manifests[each] for each in (live_release(db), *list(manifests)[:1]) if each in manifests]
    checksums = {part.checksum for manifest in wanted for part in manifest.parts.values()}
    home.lake.trim_cache(checksums)
    for index in (home.path / "cache" / "search").glob("*"):
        if index.name not in checksums:
            shutil.rmtree(index)


def needed_files(db: Connection) -> list[Stored]:
    results = [*load_manifests(db).values(), *(record.result for record in load_records(db).values())]
    files = imported_files(db) + [file for result in results for file in result.parts.values()]
    return list({file.key: file for file in files}.values())


def delete_unneeded_files(home: Home) -> None:
    """Delete what no row refers to, including whatever a crash left uncommitted. Hold `home.lock()`."""
    present = home.lake.keys()
    with home.state.write() as db:  # Which fails if the lock was lost before the listing ended.
        needed = needed_files(db)
    with home.state.read() as db:
        trim_cache(db, home)
    home.lake.delete(present - {file.key for file in needed})
