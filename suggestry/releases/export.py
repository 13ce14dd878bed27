"""Write a release's lists to a file."""

import polars as pl

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.packing import unpack
from suggestry.data.tables import ANYONE, FOLLOWS
from suggestry.errors import SuggestryError
from suggestry.eventlog.erased_rows import without_users
from suggestry.eventlog.tombstones import not_yet_scrubbed
from suggestry.home import Home
from suggestry.releases.history import live_release


def recommendations(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `item_id`, `rank` and `score`: of the live release, or of any kept candidate."""
    return _of_users(home, unpack(*_parts(home, candidate, "lists", "items")))


def similar_items(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`item_id`, `similar_id`, `rank` and `score`."""
    similar, items = _parts(home, candidate, "similar", "items")
    rows = unpack(similar.filter(~items["hidden"]), items)
    return rows.select(items["item_id"].gather(rows["item"]), pl.col("item_id").alias("similar_id"), "rank", "score")


def follows(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `followed_id`, `rank` and `score`: whom each user is suggested to follow."""
    (people,) = _parts(home, candidate, "people")
    rows = unpack(people.select("user_id", "scores", items="suggested"), people.select(item_id="user_id"))
    return _of_users(home, rows.rename({"item_id": "followed_id"}))


def _of_users(home: Home, rows: pl.DataFrame) -> pl.DataFrame:
    with home.state.read() as db:
        return without_users(FOLLOWS, rows, [ANYONE, *not_yet_scrubbed(db)])


def _parts(home: Home, candidate: str | None, *names: str) -> list[pl.DataFrame]:
    with home.state.read() as db:
        if not (candidate := candidate or live_release(db)):
            raise SuggestryError("Nothing has been published yet. Name a candidate with --candidate.")
        parts = load_manifest(db, candidate).parts
    return [home.lake.read(parts[name]) for name in names]
