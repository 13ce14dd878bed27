"""Delete what nothing needs any more. docs/reference/safekeeping.md states the rules."""

import time

from sqlalchemy import Connection, func, select

from suggestry.bundle.manifests import delete_manifest, load_manifests
from suggestry.core.times import DAY
from suggestry.pipeline.build import Build
from suggestry.releases.history import History
from suggestry.releases.retention import delete_unneeded_files
from suggestry.site.home import Home
from suggestry.storage.artifacts.records import UNPLANNED, delete_record, load_records
from suggestry.storage.eventlog.log import end_of_log, pinned_offset
from suggestry.storage.schema import checkpoints, log, notifications
from suggestry.stream.notifications.notifier import SHOWN_DAYS

_LOG_DAYS = 7
"""The log keeps entries at least this long, to recognise a post that is sent again and to replay it after a restore."""
_ENTRIES_AT_A_TIME = 50_000


def prune(build: Build) -> None:
    """Keep imports, current outputs, daily totals, the live release, and the last few releases and candidates."""
    home = build.home
    with home.lock():
        # Rows go before files, so a rollback that finds a manifest finds its files too.
        with home.state.write() as db:
            for node, record in load_records(db).items():
                if record.fingerprint != UNPLANNED and node not in build.tasks:
                    delete_record(db, node)
            _prune_manifests(db, home.settings.releases.keep)
            db.execute(notifications.delete().where(notifications.c.moment < time.time() - SHOWN_DAYS * DAY))
        _prune_log(home)
        delete_unneeded_files(home)


def _prune_manifests(db: Connection, keep: int) -> None:
    history, manifests = History.load(db), load_manifests(db)
    published = history.releases()
    sound = [release for release in published if not history.withdrawal(release)]
    unpublished = [candidate for candidate in manifests if candidate not in published]
    kept = {*published[: keep + 1], *sound[: keep + 1], *unpublished[:keep], *list(manifests)[:1]}
    for candidate in manifests.keys() - kept:
        delete_manifest(db, candidate)


def _prune_log(home: Home) -> None:
    """Delete old entries that are in the lake and that no release or checkpoint replays. The last entry stays."""
    with home.state.read() as db:
        replayed = [manifest.facts["log_offset"] for manifest in load_manifests(db).values()]
        recent = select(log.c.id).where(log.c.received > (time.time() - _LOG_DAYS * DAY) * 1e6).order_by(log.c.id)
        first_kept = db.scalar(recent.limit(1)) or end_of_log(db)
        until = min(first_kept - 1, pinned_offset(db), *replayed, *db.scalars(select(checkpoints.c.log_offset)))
        start = db.scalar(select(func.min(log.c.id))) or 1
    for low in range(start, until + 1, _ENTRIES_AT_A_TIME):  # A little at a time, so that posts are not held up.
        with home.state.write() as db:
            db.execute(log.delete().where(log.c.id < low + _ENTRIES_AT_A_TIME, log.c.id <= until))
