"""Take erased users out of the lake: its imports, its releases, and what was computed from them."""

import logging
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import PurePosixPath

import polars as pl
from sqlalchemy import select

from suggestry.bundle.manifests import candidate_id, load_manifests, replace_manifest
from suggestry.bundle.parts import PARTS
from suggestry.core.errors import DamagedError
from suggestry.data.tables import TABLES
from suggestry.ingest.ledger import store_batch
from suggestry.privacy.feedback import keep_feedback
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import EMBEDDINGS, SEARCH, SPARSE, VALIDATED, Node, filtered, raw
from suggestry.storage.artifacts.records import UNPLANNED, delete_record, load_records, save_record
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, checkpoints, imports
from suggestry.storage.site import note_rewrite

_TABLE_ASSETS = {asset(table) for table in TABLES for asset in (raw, filtered)}

logger = logging.getLogger(__name__)


def scrub_lake(home: Home, user_ids: Collection[str], suggested: set[tuple[str, str]]) -> None:
    """Write imports and releases again without the users, and drop what was computed from the changed imports."""
    rewritten, changed = _rewrite_batches(home, user_ids, suggested)
    with home.state.read() as db:
        kept, written = load_manifests(db), dict[str, Stored]()
    manifests = {release: _derive(home.lake, manifest, list(user_ids), written) for release, manifest in kept.items()}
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
    """The new file of each batch that named the users, even if replaced or undone, and the nodes made from those."""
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
    """Whether a node may hold a user from any changed import, and not only from its own partition."""
    return node.partition == SPARSE or (node.asset not in _TABLE_ASSETS and node not in (SEARCH, EMBEDDINGS))


def _derive(lake: Lake, manifest: Result, user_ids: list[str], written: dict[str, Stored]) -> Result:
    """A release without these users. It keeps its id, and with that its verdicts and its approval."""

    def read(name: str) -> pl.DataFrame:
        try:
            return lake.read(manifest.parts[name])
        except DamagedError:  # The live release is served from this host's copy, which may be sound.
            return pl.DataFrame(lake.map(manifest.parts[name]))

    files = dict(manifest.parts)
    parts = [part for part in PARTS if part.tables[0] in files]  # An earlier format lacks the later ones.
    try:
        for name, rows in (change for part in parts if part.erase for change in part.erase(read, user_ids)):
            stored = lake.put(str(PurePosixPath(files[name].key).with_stem(name)), rows)
            files[name] = replace(written.setdefault(stored.hash, stored), hash=files[name].hash)
    except DamagedError as error:  # It could not be served again anyway, and must not hold up the erasure.
        logger.warning(
            "Release %s is damaged, so its files about people are deleted. %s", candidate_id(manifest), error
        )
        for name in (name for part in parts if part.erase for name in part.tables):
            files[name] = replace(files[name], key=f"erased/{name}.arrow", checksum="")
    return replace(manifest, parts=files)
