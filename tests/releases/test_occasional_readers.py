"""Readers who came once have no stored list, and lose nothing by it."""

import shutil

import polars as pl
import pytest

from suggestry.bundle.release import Release
from suggestry.data import audience
from suggestry.releases.export import manifest_of
from tests.helpers.service import in_process

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def flooded_once(released_once, library, tmp_path_factory):
    """The same data is released twice: with a list for everyone, and then as it is by default."""
    site = released_once.copy(tmp_path_factory.mktemp("flooded"))
    visits = library.events.filter(event="view").sample(2500, with_replacement=True, seed=0)
    site.load("events", visits.with_columns(user_id=pl.format("cookie-{}", pl.int_range(pl.len()))))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(audience, "_SPARED", 10**9)
        site.release()
    site.all_stored = site.lists()
    for folder in ("snapshots/serve", "ranked_recommendations", "who_to_follow", "validated_recommendations"):
        for file in (site.path / "lake" / folder).glob("audience-*" if "/" in folder else "lists.0-*"):
            file.unlink()
    site.report = site.run()
    site("approve", site.report["candidate"])
    stored = pl.Series(Release(site.home.lake, manifest_of(site.home)).parts["lists"]["user_id"])
    site.unstored = sorted(set(site.all_stored["user_id"]) - set(stored))
    return site


def test_no_check_minds_that_the_live_release_had_more_lists(flooded_once):
    assert 1500 <= len(flooded_once.unstored) < 1560
    assert [check["name"] for check in flooded_once.report["checks"] if not check["passed"]] == []


def test_the_export_has_the_lists_that_they_would_have_been_given(flooded_once):
    exported, before = flooded_once.lists(), flooded_once.all_stored
    assert exported["user_id", "rank"].equals(before["user_id", "rank"])
    assert (exported["item_id"] == before["item_id"]).mean() > 0.999  # A last bit may differ with the block.
    flooded_once("export", "follows", path := flooded_once.folder / "follows.parquet")
    assert set(flooded_once.unstored) <= set(pl.read_parquet(path)["user_id"])


def test_they_are_served_from_their_history(flooded_once, tmp_path):
    with in_process(flooded_once.copy(tmp_path)) as service:
        answers = [service.get(f"users/{user}/recommendations") for user in flooded_once.unstored[:20]]
    assert not any(each["fallback"] for each in answers)
    assert all(any("“" in entry["reason"]["text"] for entry in each["recommendations"]) for each in answers[:5])


def test_the_export_outlives_the_models_and_leaves_out_the_erased(flooded_once, tmp_path):
    site, erased = flooded_once.copy(tmp_path), flooded_once.unstored[0]
    site("erase", erased)
    shutil.rmtree(site.path / "lake" / "snapshots", ignore_errors=True)
    exported = site.lists()
    assert set(exported["user_id"]) == set(flooded_once.all_stored["user_id"]) - {erased}
    assert not exported["user_id", "item_id"].is_duplicated().any()
    assert exported.filter(user_id=flooded_once.unstored[1])["rank"].to_list() == list(range(1, 101))
