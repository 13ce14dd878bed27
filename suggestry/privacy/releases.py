"""A release without some users. It inherits the id, and with that the verdicts and the approval."""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.artifacts.results import Result
from suggestry.bundle.columns import indexed
from suggestry.bundle.manifests import load_manifests
from suggestry.data.tables import ITEMS
from suggestry.errors import DamagedError
from suggestry.eventlog.erased_rows import without_users
from suggestry.home import Home
from suggestry.storage.lake import Lake, Stored

_WITH_PEOPLE = ("lists", "readers", "reasons", "items", "people", "recent", "recent_follows")
_NAMING_PEOPLE = {"follows": ["reach"], "followers": [], "suggested": ["reasons", "scores"], "similar": []}
"""The lists of `people` that hold users' numbers, each with the lists that run beside it."""
_NO_REASON = '["",null,"",-1]'

logger = logging.getLogger(__name__)


def derive_manifests(home: Home, user_ids: Collection[str]) -> dict[str, Result]:
    """By id, for every kept candidate and release. The new files count once these are saved."""
    with home.state.read() as db:
        manifests = load_manifests(db)
    written: dict[str, Stored] = {}

    def derive(manifest: Result) -> Result:
        parts = dict(manifest.parts)
        for name, rows in _changed_parts(lambda name: _read(home.lake, manifest.parts[name]), list(user_ids)):
            stored = home.lake.put(str(PurePosixPath(parts[name].key).with_stem(name)), rows)
            parts[name] = replace(written.setdefault(stored.hash, stored), hash=parts[name].hash)
        return replace(manifest, parts=parts)

    derived = {}
    for candidate, manifest in manifests.items():
        try:
            derived[candidate] = derive(manifest)
        except DamagedError as error:  # It could not be served again anyway, and must not hold up the erasure.
            logger.warning("Release %s is damaged, so its files about people are deleted. %s", candidate, error)
            lost = {
                name: replace(manifest.parts[name], key=f"erased/{name}.arrow", checksum="") for name in _WITH_PEOPLE
            }
            derived[candidate] = replace(manifest, parts=manifest.parts | lost)
    return derived


def _read(lake: Lake, part: Stored) -> pl.DataFrame:
    try:
        return lake.read(part)
    except DamagedError:  # The live release is served from this host's copy, which may be sound.
        return pl.DataFrame(lake.map(part))


def _changed_parts(read: Callable[[str], pl.DataFrame], user_ids: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    erased = pl.col("user_id").is_in(user_ids)
    if (readers := read("readers")).filter(erased).height:
        yield "readers", indexed(readers.remove(erased))
    if (theirs := (lists := read("lists")).filter(erased)).height:
        yield "lists", indexed(lists := lists.remove(erased))
        # A reason may quote an interest in the user's own words.
        in_use = np.concatenate([_reasons_of(lists), _reasons_of(read("charts"))])
        unused = pl.int_range(pl.len()).is_in(np.setdiff1d(_reasons_of(theirs), in_use).tolist())
        yield "reasons", read("reasons").with_columns(why=pl.when(unused).then(pl.lit(_NO_REASON)).otherwise("why"))
    if not (kept := without_users(ITEMS, items := read("items"), user_ids)).equals(items):
        yield "items", kept
    if numbers := (people := read("people")).select(pl.arg_where(erased)).to_series().to_list():
        yield "people", indexed(_vacated(people, erased, numbers))
        yield "recent", read("recent").remove(pl.col("user").is_in(numbers))
        yield (
            "recent_follows",
            read("recent_follows").remove(pl.any_horizontal(pl.col("user", "followed").is_in(numbers))),
        )


def _reasons_of(lists: pl.DataFrame) -> NDArray[np.uint32]:
    return lists["reasons"].explode().drop_nulls().unique().to_numpy()


def _vacated(people: pl.DataFrame, erased: pl.Expr, numbers: list[int]) -> pl.DataFrame:
    """Their rows stay, empty, because a user's number is their row."""
    for name, beside in _NAMING_PEOPLE.items():
        others = pl.col(name).list.eval(pl.arg_where(~pl.element().is_in(numbers)))
        people = people.with_columns(pl.col(name, *beside).list.gather(others))
    lists = [name for name, dtype in people.schema.items() if dtype == pl.List]
    return people.with_columns(
        *(pl.when(erased).then(pl.col(name).list.head(0)).otherwise(name) for name in lists),
        user_id=pl.when(erased).then(pl.lit("")).otherwise("user_id"),
    )
