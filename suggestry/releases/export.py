"""Write a release's lists to a file."""

import asyncio
import time
from collections import defaultdict
from contextlib import closing

import polars as pl
import polars.selectors as cs

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.packing import unpack
from suggestry.bundle.release import Release
from suggestry.core.errors import SuggestryError
from suggestry.core.matrices.rows import places
from suggestry.data.tables import ANYONE, FOLLOWS
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.rules.policy import Policy
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.artifacts.results import Result
from suggestry.storage.eventlog.entries import Event, Follow
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.log import end_of_log, read_entries
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.transactions import Transactions

_CLIENT = "export"
"""An export follows the rules for every client, and any for this one."""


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
    similar, items = _parts(home, manifest := manifest_of(home, candidate), "similar", "items")
    rows = unpack(similar, items)
    rows = rows.select(items["item_id"].gather(rows["item"]), pl.col("item_id").alias("similar_id"), "rank", "score")
    return without_withheld(home, manifest, rows)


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
    return of_users(home, _ranked(rows))


def of_users(home: Home, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the list for anyone, and without those whose erasure has not reached the release yet."""
    with home.state.read() as db:
        return without_users(FOLLOWS, rows, [ANYONE, *not_yet_scrubbed(db)])


def without_withheld(home: Home, manifest: Result, rows: pl.DataFrame) -> pl.DataFrame:
    """Lists without the items that they may not show now: taken down, unlisted, embargoed, or excluded by a rule."""
    release, now = Release(home.lake, manifest), time.time()
    live = LiveState(release)
    with home.state.read() as db:
        for entry in read_entries(db, release.log_offset, end_of_log(db)):
            if not isinstance(entry, Event | Follow):  # These are most of the log, and withhold nothing.
                live.apply(entry, now)

    reader = pl.col("user_id") if "user_id" in rows else pl.lit(ANYONE)
    user_ids = rows.select(reader.unique()).to_series()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        groups = runner.run(_users_by_policy(home, live, user_ids, now))
    items = cs.by_name("item_id", "similar_id", require_all=False)
    for policy, users in groups.items():
        is_withheld = pl.any_horizontal(items.is_in(_withheld_ids(live, policy, now).implode()))
        rows = rows.remove(reader.is_in(users) & is_withheld)
    return _ranked(rows)


async def _users_by_policy(
    home: Home, live: LiveState, user_ids: pl.Series, now: float
) -> dict[Policy | None, list[str]]:
    with closing(Transactions(home.state)) as database:
        rulebook = await rulebook_of(live, database)
    groups = defaultdict(list)
    for user_id in user_ids:
        groups[await rulebook.policy(now, _CLIENT, user_id=user_id)].append(user_id)
    return groups


def _withheld_ids(live: LiveState, policy: Policy | None, now: float) -> pl.Series:
    is_allowed = live.eligibility.mask(Filters(archive=True), now) & (policy.allowed if policy else True)
    items = pl.DataFrame(live.release.parts["items"].select(["item_id", "hidden"]))
    is_hidden = items["hidden"].to_numpy(writable=True)
    for number, item in live.catalogue.changed_items().items():
        if number < items.height:
            is_hidden[number] = item["hidden"]
    return items["item_id"].filter(is_hidden | ~is_allowed[live.catalogue.facts.work[: items.height]])


def _ranked(rows: pl.DataFrame) -> pl.DataFrame:
    """Number the rows of each list from 1. The first column says whose list a row is in."""
    ranks = pl.Series(places(rows.to_series().rle_id().to_numpy()) + 1)
    return rows.with_columns(rank=ranks.cast(rows["rank"].dtype))


def _parts(home: Home, manifest: Result, *names: str) -> list[pl.DataFrame]:
    return [home.lake.read(manifest.parts[name]) for name in names]
