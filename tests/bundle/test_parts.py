import pkgutil
from importlib import import_module

import polars as pl
import pytest

from suggestry.bundle import parts
from suggestry.bundle.part import Contents
from suggestry.bundle.release import Release
from suggestry.bundle.settings import OnlineSettings
from suggestry.core.matrices.rows import from_cells
from suggestry.data.snapshot import Snapshot
from suggestry.ranking.discounting import Discount
from suggestry.ranking.list_builder import RANKED
from suggestry.recommend.live.state import LiveState

HER = "eurydice"


@pytest.fixture
def contents():
    snapshot = Snapshot.of(
        events=pl.DataFrame({"user_id": ["ada", HER], "item_id": ["x", "y"]}),
        items=pl.DataFrame({"item_id": ["x", "y"], "author_ids": [[HER], []]}),
        follows=pl.DataFrame({"user_id": ["ada"], "followed_id": [HER]}),
    )
    rows = {"user": [1, 2], "item": [1, 0], "score": 1.0, "source": "content", "reason": "interest"}
    lists = pl.concat([RANKED.to_frame(), pl.DataFrame(rows | {"evidence": ["wood", HER]})], how="diagonal_relaxed")
    lists = lists.cast(RANKED)
    sections = {name: {} for name in ("event_names", "traces", "rules", "live", "notifications", "clients")}
    settings = OnlineSettings(**sections, shares=(0, 0), discount=Discount(), middle_rating=None, only_listed=True)
    charts = lists.head(1).with_columns(chart=pl.lit("popular"))
    return Contents(snapshot, [lists], charts, from_cells(pl.Series([0]), pl.Series([1]), (2, 2)), settings)


def test_every_file_of_a_part_is_in_the_release():
    found = {import_module(each.name).PART for each in pkgutil.iter_modules(parts.__path__, f"{parts.__name__}.")}
    assert found == set(parts.PARTS)


def test_no_table_names_a_user_after_each_part_has_erased_them(contents):
    tables = dict(parts.BuiltTables(contents))

    def naming_her(tables):
        return {name for name, rows in tables.items() if HER in repr(rows.rows())}

    assert naming_her(tables) >= {"lists", "reasons", "items", "readers", "people"}
    changed = dict(change for part in parts.PARTS if part.erase for change in part.erase(tables.get, [HER]))
    assert naming_her(tables | changed) == set()


def test_a_release_from_before_users_had_their_own_columns_opens(contents):
    new = Release.in_memory(contents)
    old = Release(new.parts | {"readers": new.parts["readers"].drop_columns("metadata")}, new.manifest)
    assert (old.own_columns("ada"), old.profiles) == ({}, new.profiles)


def test_a_release_in_memory_opens_with_its_absent_parts_empty(contents):
    live = LiveState(release := Release.in_memory(contents))
    listed = release.lists.get("ada")
    assert (listed.items.tolist(), release.reader("ada").seen.tolist()) == ([1], [0])
    assert release.reason_in_words(listed.reasons[0]) == "Related to your interest in “wood”"
    assert release.similar(0)[0].tolist() == [1]
    assert (live.people.follows[1].tolist(), live.people.suggested(1)) == ([2], [])
    assert release.parts["search"].num_rows == 0
