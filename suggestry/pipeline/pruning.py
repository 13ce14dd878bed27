"""Delete what nothing needs any more."""

from suggestry.analytics.kept import CLICK_THROUGH
from suggestry.online.search import prune_unpacked
from suggestry.pipeline.build import Build
from suggestry.pipeline.records import delete_record, load_records
from suggestry.releases.history import History
from suggestry.releases.manifests import delete_manifest, load_manifests


def prune(build: Build) -> None:
    """Keep imports, current outputs, daily totals, the live release, and the last few releases and candidates."""
    home, keep = build.home, build.home.settings.releases.keep
    with home.lock():
        # Rows go before files, so a rollback that finds a manifest finds its files too.
        with home.state.write() as db:
            for node in load_records(db).keys() - build.tasks - {CLICK_THROUGH}:
                delete_record(db, node)
            history, manifests = History.load(db), load_manifests(db)
            published = history.releases()
            sound = [release for release in published if not history.withdrawal(release)]
            unpublished = [candidate for candidate in manifests if candidate not in published]
            kept = {*published[: keep + 1], *sound[: keep + 1], *unpublished[:keep], *list(manifests)[:1]}
            for candidate in manifests.keys() - kept:
                delete_manifest(db, candidate)
            results = [*load_manifests(db).values(), *(record.result for record in load_records(db).values())]
        needed = {part.key for result in results for part in result.parts.values()}
        prune_unpacked(home, {part.checksum for result in results for part in result.parts.values()})
        home.lake.delete([key for key in home.lake.keys() - needed if not key.startswith("imports/")])
