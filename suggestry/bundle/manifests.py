"""Store and load manifests. A manifest lists a candidate's files, and stays the same when it becomes a release."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from suggestry.core.errors import SuggestryError
from suggestry.storage.artifacts.results import Result
from suggestry.storage.lake import Lake
from suggestry.storage.schema import manifests
from suggestry.storage.state import replace_row

FORMAT = 4
"""The format of new releases. An API host with older code refuses a newer format, and keeps the release that it has.

Format 3 lacks the part `feedback`. So does format 2, which also stores a list for every user.
"""
_MANIFEST = TypeAdapter(Result)


def candidate_id(manifest: Result) -> str:
    return manifest.hash[:12]


def format_of(manifest: Result) -> int:
    """The format that a release was built in, which it keeps for life."""
    return int(manifest.facts.get("format", 1))


def register_candidate(db: Connection, built: Result) -> None:
    """Save a new candidate's manifest.

    Older manifests are pointed at its files wherever the checksums match, which saves space and repairs damage.
    """
    keys = {part.checksum: part.key for part in built.parts.values()}
    for kept in load_manifests(db).values():
        shared = {name: replace(part, key=keys.get(part.checksum, part.key)) for name, part in kept.parts.items()}
        if shared != kept.parts:
            replace_manifest(db, replace(kept, parts=shared))
    replace_row(db, manifests, id=candidate_id(built), manifest=_dump(built))


def replace_manifest(db: Connection, manifest: Result) -> None:
    """Save a changed manifest, which keeps its place among the others."""
    db.execute(manifests.update().filter_by(id=candidate_id(manifest)).values(manifest=_dump(manifest)))


def load_manifests(db: Connection) -> dict[str, Result]:
    """Every kept manifest by id, the most recently built first."""
    rows = db.execute(select(manifests).order_by(manifests.c.at.desc()))
    return {row.id: _load(row.id, row.manifest) for row in rows}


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


def _dump(manifest: Result) -> dict[str, Any]:
    return {"format": format_of(manifest), **_MANIFEST.dump_python(manifest, mode="json")}


def _load(candidate: str, stored: dict[str, Any]) -> Result:
    if stored["format"] > FORMAT:
        raise SuggestryError(f"A newer Suggestry built {candidate}. Upgrade to use it.")
    return _MANIFEST.validate_python(stored)
