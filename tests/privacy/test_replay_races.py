"""A worker's state and checkpoints, when the log is rewritten under them."""

import shutil
from contextlib import closing

import pytest

from suggestry.delivery.worker import Worker
from suggestry.privacy.requests import request_erasure
from suggestry.privacy.scrubbing import finish_erasures
from suggestry.recommend.live.state import LiveState
from suggestry.storage.eventlog.entries import Event, Update
from suggestry.storage.eventlog.log import append
from tests.helpers.remains import lose_database, places_with
from tests.helpers.service import in_process

MEMBER = "eurydice"


@pytest.fixture(autouse=True)
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr("suggestry.recommend.live.checkpoints.ENTRIES_BETWEEN", 50)


def post(site, interest="xylography", others=60):
    """The member states an interest, and then others are busy."""
    with site.home.state.write() as db:
        append(db, [Update("users", MEMBER, {"interests": [interest]}), *[Event("bo", None, "search", 0)] * others])


def interests_after_a_start(site):
    with closing(Worker(site.home)) as worker:
        worker.refresh()
        return worker.profile(MEMBER)["interests"]


def test_a_replay_that_an_erasure_overtakes_is_done_again(released, monkeypatch):
    post(released, others=20_000)  # So the erasure's entry is in a later batch of the replay than the member's.
    with released.home.state.write() as db:
        request_erasure(db, MEMBER)
    apply, is_first = LiveState.apply, iter([True])

    def apply_while_scrubbing(*arguments):
        apply(*arguments)
        if next(is_first, False):
            finish_erasures(released.home)

    monkeypatch.setattr(LiveState, "apply", apply_while_scrubbing)
    assert interests_after_a_start(released) == []
    assert places_with(released, MEMBER) == set()


def test_a_worker_that_was_too_slow_to_read_an_erasure_neither_serves_nor_saves_the_member(released):
    with closing(Worker(released.home)) as worker:
        worker.refresh()
        post(released)
        stale = worker.current()
        released("erase", MEMBER)
        assert worker.profile(MEMBER)["interests"] == []
        stale.checkpoints.save_if_due(stale.live, worker.db)
    assert places_with(released, MEMBER) == set()


def test_a_checkpoint_of_a_lost_database_is_not_used_after_a_restore(released, tmp_path):
    released("backup", tmp_path / "backup")
    post(released)
    released("withdraw-post", released("posts", "--json").json["posts"][0]["id"])
    assert interests_after_a_start(released) == ["xylography"]
    lose_database(released)
    released("restore", tmp_path / "backup", "--force")
    with in_process(released) as service:
        service.set("items", hidden := service.ids("popular")[0], "PATCH", hidden=True)
        assert hidden not in service.ids("popular")
        assert service.get(f"users/{MEMBER}")["interests"] == []


def test_a_checkpoint_of_another_copy_of_the_database_is_not_used(released, tmp_path):
    copy = released.copy(tmp_path / "copy")
    post(released, "xylography")
    post(copy, "bees")
    interests_after_a_start(released)
    shutil.copytree(released.path / "cache" / "live", copy.path / "cache" / "live", dirs_exist_ok=True)
    assert interests_after_a_start(copy) == ["bees"]


def test_a_changed_byte_of_a_checkpoint_is_not_served(released):
    post(released)
    interests_after_a_start(released)
    (checkpoint,) = released.path.glob("cache/live/*/*")
    checkpoint.write_bytes(checkpoint.read_bytes().replace(b"xylography", b"xylographz"))
    assert interests_after_a_start(released) == ["xylography"]
    assert b"xylography" in checkpoint.read_bytes()
