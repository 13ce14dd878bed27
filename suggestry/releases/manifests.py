"""A manifest names a candidate's files. The candidate keeps it, and its id, as a release."""

from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from suggestry.errors import SuggestryError
from suggestry.pipeline.inputs import Result
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import manifests
from suggestry.storage.state import replace_row

_MANIFEST = TypeAdapter(Result)


def candidate_id(manifest: Result) -> str:
    return manifest.hash[:12]


def register_candidate(db: Connection, lake: Lake, built: Result) -> Result:
    """Save a manifest, using in place of each new file any that a kept manifest has with the same content."""
    kept = {part.hash: part for manifest in load_manifests(db).values() for part in manifest.parts.values()}
    shared = {name: kept[part.hash] for name, part in built.parts.items() if _is_sound(lake, kept.get(part.hash))}
    manifest = replace(built, parts=built.parts | shared)
    replace_row(db, manifests, id=candidate_id(manifest), manifest=_MANIFEST.dump_python(manifest, mode="json"))
    return manifest


def load_manifests(db: Connection) -> dict[str, Result]:
    """By id, the most recently built first."""
    rows = db.execute(select(manifests).order_by(manifests.c.at.desc()))
    return {row.id: _MANIFEST.validate_python(row.manifest) for row in rows}


def load_manifest(db: Connection, candidate: str) -> Result:
    try:
        return load_manifests(db)[candidate]
    except KeyError:
        raise SuggestryError(
            f"There is no candidate or release {candidate!r}, or it has been pruned. See `suggestry releases`."
        ) from None


def delete_manifest(db: Connection, candidate: str) -> None:
    db.execute(manifests.delete().filter_by(id=candidate))


def verify_files(lake: Lake, manifest: Result) -> None:
    for part in manifest.parts.values():
        lake.verify(part)


def _is_sound(lake: Lake, part: Stored | None) -> bool:
    try:
        if part:
            lake.verify(part)
    except SuggestryError:
        return False
    return part is not None
