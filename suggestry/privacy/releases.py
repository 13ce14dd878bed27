"""A release without some users. It inherits the id, and with that the verdicts and the approval."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from suggestry.bundle.manifests import candidate_id, load_manifests
from suggestry.bundle.parts import PARTS
from suggestry.core.errors import DamagedError
from suggestry.site.home import Home
from suggestry.storage.artifacts.results import Result
from suggestry.storage.lake import Lake, Stored

logger = logging.getLogger(__name__)


def derive_manifests(home: Home, user_ids: Collection[str]) -> dict[str, Result]:
    """Every kept manifest by id, without these users. The new files count once these are saved."""
    with home.state.read() as db:
        manifests = load_manifests(db)
    written: dict[str, Stored] = {}
    return {release: _derive(home.lake, manifest, list(user_ids), written) for release, manifest in manifests.items()}


def _derive(lake: Lake, manifest: Result, user_ids: list[str], written: dict[str, Stored]) -> Result:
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
