"""Which files are still needed, in the lake and in this host's cache."""

import shutil
from pathlib import Path

from filelock import BaseFileLock, FileLock
from sqlalchemy import Connection

from suggestry.bundle.manifests import load_manifests
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.artifacts.records import load_records
from suggestry.storage.lake import Stored
from suggestry.storage.site import imported_files, last_rewrite


def trim_cache(db: Connection, home: Home) -> None:
    """Keep only this host's copies of the live release and the latest candidate."""
    manifests = load_manifests(db)
    wanted = [manifests[each] for each in (live_release(db), *list(manifests)[:1]) if each in manifests]
    checksums = {part.checksum for manifest in wanted for part in manifest.parts.values()}
    home.lake.trim_cache(checksums)
    with cache_lock(home):
        for kept, folder in ((checksums, "search"), ({checkpoint_folder(db, home).name}, "live")):
            for other in (home.path / "cache" / folder).glob("*"):
                if other.name not in kept:
                    shutil.rmtree(other, ignore_errors=True)


def cache_lock(home: Home) -> BaseFileLock:
    return FileLock(home.path / "cache.lock")


def checkpoint_folder(db: Connection, home: Home) -> Path:
    """Where the workers keep their live state. Its name changes with an erasure, so that one is not kept past it."""
    manifest = load_manifests(db).get(live := live_release(db) or "")
    return home.path / "cache" / "live" / f"{live}-{manifest and manifest.facts['log_offset']}-{last_rewrite(db)}"


def needed_files(db: Connection) -> list[Stored]:
    results = [*load_manifests(db).values(), *(record.result for record in load_records(db).values())]
    files = imported_files(db) + [file for result in results for file in result.parts.values()]
    return list({file.key: file for file in files}.values())


def delete_unneeded_files(home: Home) -> None:
    """Delete what no row refers to, including whatever a crash left uncommitted. Hold `home.lock()`."""
    home.lake.end_lease()
    present = home.lake.keys()
    with home.state.write() as db:  # Which fails if the lock was lost before the listing ended.
        needed = needed_files(db)
    with home.state.read() as db:
        trim_cache(db, home)
    home.lake.delete(present - {file.key for file in needed})
