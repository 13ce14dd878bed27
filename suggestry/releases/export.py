"""Write a release's lists to a file."""

import polars as pl

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.packing import unpack
from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.rows import places
from suggestry.data.tables import ANYONE, FOLLOWS
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed


def manifest_of(home: Home, candidate: str | None = None) -> Result:
    """That of the live release, or of any kept candidate."""
    with home.state.read() as db:
        if not (candidate := candidate or live_release(db)):
            raise SuggestryError("Nothing has been published yet. Name a candidate with --candidate.")
        return load_manifest(db, candidate)


def recommendations(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `item_id`, `rank` and `score`, for the users whose lists are stored."""
    return of_users(home, stored_lists(home, manifest_of(home, candidate)))


def stored_lists(home: Home, manifest: Result) -> pl.DataFrame:
    return unpack(*_parts(home, manifest, "lists", "items"))


def similar_items(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`item_id`, `similar_id`, `rank` and `score`."""
    similar, items = _parts(home, manifest_of(home, candidate), "similar", "items")
    rows = unpack(similar.filter(~items["hidden"]), items)
    return rows.select(items["item_id"].gather(rows["item"]), pl.col("item_id").alias("similar_id"), "rank", "score")


def follows(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `followed_id`, `rank` and `score`: whom each user is suggested to follow.

    Someone who follows nobody and has no stored list gets the list for anyone, as they do from the service.
    """
    (people,) = _parts(home, manifest_of(home, candidate), "people")
    has_none = pl.all_horizontal(pl.col("suggested", "follows").list.len() == 0)
    row = pl.when(has_none).then(0).otherwise(pl.int_range(pl.len()))
    lists = people.select("user_id", pl.col("scores").gather(row), items=pl.col("suggested").gather(row))
    rows = unpack(lists, people.select(item_id="user_id")).rename({"item_id": "followed_id"})
    rows = rows.remove(pl.col("user_id") == pl.col("followed_id"))
    return of_users(home, rows.with_columns(rank=places(rows["user_id"].rle_id().to_numpy()) + 1))


def of_users(home: Home, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the list for anyone, and without those whose erasure has not reached the release yet."""
    with home.state.read() as db:
        return without_users(FOLLOWS, rows, [ANYONE, *not_yet_scrubbed(db)])


def _parts(home: Home, manifest: Result, *names: str) -> list[pl.DataFrame]:
    return [home.lake.read(manifest.parts[name]) for name in names]
