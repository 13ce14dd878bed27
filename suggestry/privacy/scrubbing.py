"""Take erased users out of everything that is stored. Each step can be repeated, so a crash only puts it off."""

import shutil
from collections.abc import Collection
from dataclasses import asdict, replace

import polars as pl
from sqlalchemy import select

from suggestry.bundle.manifests import candidate_id, replace_manifest
from suggestry.core.errors import DamagedError
from suggestry.data.tables import TABLES
from suggestry.ingest.batches import store_batch
from suggestry.ingest.files.loose_files import scrub_loose_files
from suggestry.privacy.devices import erase_devices
from suggestry.privacy.feedback import keep_feedback, suggestions_of
from suggestry.privacy.releases import derive_manifests
from suggestry.privacy.tables import scrub_tables
from suggestry.releases.retention import delete_unneeded_files
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import EMBEDDINGS, SEARCH, SPARSE, VALIDATED, Node, filtered, raw
from suggestry.storage.artifacts.records import UNPLANNED, delete_record, load_records, save_record
from suggestry.storage.backup_folder import tell_backups
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.tombstones import digests_in, keys_in, load_tombstones, not_yet_scrubbed, tombstones_of
from suggestry.storage.lake import Stored
from suggestry.storage.schema import batches, checkpoints, erasures, imports
from suggestry.storage.site import note_rewrite

_HOST_NOTE = "erased.txt"
_TABLES_THEMSELVES = {asset(table) for table in TABLES for asset in (raw, filtered)}


def finish_erasures(home: Home) -> None:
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
            _scrub_lake(home, user_ids, suggested)
            scrub_tables(home.state, user_ids, suggested)
        delete_unneeded_files(home)
        shutil.rmtree(home.folder("scratch"))
        # The id must go before the purge, while the row must still say that the purge is due.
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
    """Another host may have finished an erasure, and it could not reach these."""
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    if new := digests_in(tombstones).difference(scrubbed_on_this_host(home)):
        with home.lock():
            tell_backups(home.state)
            scrub_loose_files(home, tombstones_of(new, keys_in(tombstones)))
            (home.path / _HOST_NOTE).write_text("\n".join(sorted(digests_in(tombstones))))


def _scrub_lake(home: Home, user_ids: Collection[str], suggested: set[tuple[str, str]]) -> None:
    """Imports and releases are written again without the users. What was computed from those imports is dropped."""
    rewritten, changed = _rewrite_batches(home, user_ids, suggested)
    manifests = derive_manifests(home, user_ids)
    keep_feedback(home, user_ids)
    with home.state.write() as db:
        for number, stored in rewritten.items():
            db.execute(batches.update().filter_by(id=number).values(stored=asdict(stored)))
        for manifest in manifests.values():
            replace_manifest(db, manifest)
        for node, record in load_records(db).items():
            if node == VALIDATED:
                save_record(db, node, replace(record, result=manifests.get(candidate_id(record.result), record.result)))
            elif node in changed or (changed and record.fingerprint != UNPLANNED and _mixes_users(node)):
                delete_record(db, node)
        db.execute(checkpoints.delete())
        note_rewrite(db)


def _rewrite_batches(
    home: Home, user_ids: Collection[str], suggested: set[tuple[str, str]]
) -> tuple[dict[int, Stored], set[Node]]:
    """Replaced and undone batches too. Also gives the partitions that are made straight from them."""
    with home.state.read() as db:
        found = db.execute(select(batches, imports.c.table, imports.c.undone).join(imports)).all()
    rewritten, changed = {}, set()
    feedback = pl.DataFrame(list(suggested), {"trace_token": pl.String, "item_id": pl.String}, orient="row")
    for batch in found:
        try:
            rows = home.lake.read(Stored(**batch.stored))
        except DamagedError as error:
            if not batch.undone:
                remedy = f"Put it back, or give it up with `suggestry undo-import {batch.import_id}`."
                raise DamagedError(f"An erasure cannot be finished. {error} {remedy}") from error
            home.lake.delete([batch.stored["key"]])
            continue
        kept = without_users(TABLES[batch.table], rows, user_ids)
        if "trace_token" in kept.columns:
            kept = kept.join(feedback, feedback.columns, "anti", maintain_order="left")
        if not kept.equals(rows):
            rewritten[batch.id] = store_batch(home.lake, TABLES[batch.table], batch.partition, kept)
            changed |= {Node(asset(batch.table), batch.partition) for asset in (raw, filtered)}
    return rewritten, changed


def _mixes_users(node: Node) -> bool:
    return node.partition == SPARSE or (node.asset not in _TABLES_THEMSELVES and node not in (SEARCH, EMBEDDINGS))
