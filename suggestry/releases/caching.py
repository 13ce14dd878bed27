"""This host's copies of release files."""

from sqlalchemy import Connection

from suggestry.home import Home
from suggestry.online.search import prune_unpacked
from suggestry.releases.history import live_release
from suggestry.releases.manifests import load_manifests


def trim_cache(db: Connection, home: Home) -> None:
    """Keep those of the live release and the latest candidate."""
    manifests = load_manifests(db)
    wanted = [manifests[each] for each in (live_release(db), *list(manifests)[:1]) if each in manifests]
    checksums = {part.checksum for manifest in wanted for part in manifest.parts.values()}
    home.lake.trim_cache(checksums)
    prune_unpacked(home, checksums)
