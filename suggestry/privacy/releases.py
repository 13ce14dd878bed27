"""A release without some users. It inherits the id, and with that the verdicts and the approval."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

import polars as pl

from suggestry.artifacts.results import Result
from suggestry.bundle.manifests import candidate_id, load_manifests
from suggestry.bundle.parts import PARTS
from suggestry.errors import DamagedError
from suggestry.home import Home
from suggestry.storage.lake import Lake, Stored

logger = logging.getLogger(__name__)


def derive_manifests(home: Home, user_ids: Collection[str]) -> dict[str, Result]:
    """Every kept manifest by id, without these users. The new files count once these are saved."""
    with home.state.read() as db:
        manifests = load_manifests(db)
    written: dict[str, Stored] = {}

    def derive(manifest: Result) -> Result:
        files, read = dict(manifest.parts), partial(_read, home.lake, manifest)
        # A release of an earlier format lacks the later parts.
        personal = [(part.erase, part.tables) for part in PARTS if part.erase and part.tables[0] in files]
        try:
            for name, rows in (change for erase, _ in personal for change in erase(read, list(user_ids))):
                stored = home.lake.put(str(PurePosixPath(files[name].key).with_stem(name)), rows)
                files[name] = replace(written.setdefault(stored.hash, stored), hash=files[name].hash)
        except DamagedError as error:  # It could not be served again anyway, and must not hold up the erasure.
            logger.warning(
                "Release %s is damaged, so its files about people are deleted. %s", candidate_id(manifest), error
            )
            for name in (name for _, tables in personal for name in tables):
                files[name] = replace(files[name], key=f"erased/{name}.arrow", checksum="")
        return replace(manifest, parts=files)

    return {candidate: derive(manifest) for candidate, manifest in manifests.items()}


def _read(lake: Lake, manifest: Result, name: str) -> pl.DataFrame:
    try:
        return lake.read(manifest.parts[name])
    except DamagedError:  # The live release is served from this host's copy, which may be sound.
        return pl.DataFrame(lake.map(manifest.parts[name]))
