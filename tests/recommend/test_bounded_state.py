"""With nobody approving a release, a worker's memory and its start-up both level off."""

import gc
import tracemalloc

import numpy as np
import pytest

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.recommend.activity.heat import READERS, THREE_HOURS
from suggestry.recommend.live.state import LiveState
from suggestry.storage.eventlog.entries import Event
from tests.helpers.service import in_process
from tests.helpers.site import eventually

USER = "reader-0001"


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr("suggestry.recommend.live.checkpoints.ENTRIES_BETWEEN", 50)


def test_idle_visitors_are_forgotten_and_members_are_not(released, library, monkeypatch):
    monkeypatch.setattr("suggestry.recommend.live.users.MOST_VISITORS", 500)
    with released.home.state.read() as db:
        live = LiveState(Release(released.home.lake, load_manifest(db, released.live())))
    items = library.items["item_id"].to_list()
    for user, kind in ((USER, "view"), ("saver", "save"), ("visitor", "view")):
        live.apply(Event(user, items[0], kind, 0), 0)

    def memory_after(first):
        for visitor in range(first, first + 2_000):
            live.apply(Event(f"visitor{visitor}", items[visitor % 100], "view", 0), 0)
        live.settle()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    memory_after(0)
    tracemalloc.start()
    sizes = [memory_after(first) for first in (2_000, 4_000, 6_000)]
    tracemalloc.stop()
    assert sizes[2] - sizes[0] < 4_000 * 200  # A visitor takes some 800 bytes. The ring of reads is still filling.
    assert [bool(live.users.get(user).seen) for user in (USER, "saver", "visitor")] == [True, True, False]


def test_the_oldest_impressions_are_forgotten_even_of_members(released, library, monkeypatch):
    monkeypatch.setattr("suggestry.recommend.live.users.MOST_IMPRESSIONS", 100)
    with released.home.state.read() as db:
        live = LiveState(Release(released.home.lake, load_manifest(db, released.live())))
    readers = [USER, "first", "second", "third"]
    for reader in readers:
        for item in library.items["item_id"][:40]:
            live.apply(Event(reader, item, "displayed", 0), 0)
    assert [bool(live.users.get(reader).shown) for reader in readers] == [False, False, True, True]


def test_reads_from_a_fast_clock_count_as_of_now(released, monkeypatch):
    with released.home.state.read() as db:
        release = Release(released.home.lake, load_manifest(db, released.live()))
    monkeypatch.setattr("time.time", lambda: release.now - 80_000)
    heat = LiveState(release).activity.heat.of(np.arange(100, dtype=np.int32), release.now - 80_000)
    assert (2 ** heat[:, THREE_HOURS] <= heat[:, READERS] + 0.01).all()


def busy_day(service, library):
    items = library.items["item_id"][:30].to_list()
    service.set("items", "new", title="Axolotl limbs")
    service.set("users", "visitor1", interests=["axolotl"])
    service.client.put(f"/v1/users/visitor2/follows/{USER}").raise_for_status()
    for visitor in range(20):
        service.post(f"visitor{visitor}", [*items[visitor : visitor + 3], "new"], "like")


def lists(service):
    routes = ["popular", "trending", "latest", "users/visitor2/who-to-follow", "users/visitor3/similar"]
    routes += [f"users/{user}/recommendations" for user in (USER, "visitor1", "visitor2", "stranger")]
    return [service.get(route, limit=30)["recommendations"] for route in routes]


def checkpoints(site):
    return list(site.path.glob("cache/live/*/*-*"))


def test_a_worker_starts_from_a_checkpoint_and_serves_the_same(released, library, often, monkeypatch):
    with in_process(released) as service:
        busy_day(service, library)
        eventually(lambda: checkpoints(released), seconds=20)
        service.post("visitor1", library.items["item_id"][50:52])
        before = lists(service)

    applied, apply = [], LiveState.apply
    monkeypatch.setattr(LiveState, "apply", lambda *arguments: applied.append(apply(*arguments)))
    with in_process(released) as service:
        assert lists(service) == before
    assert len(applied) < 50

    checkpoints(released)[0].write_bytes(b"damaged")
    with in_process(released) as service:
        assert lists(service) == before


def test_erasure_reaches_checkpoints(released, library, often):
    with in_process(released) as service:
        service.client.delete(f"/v1/users/{USER}").raise_for_status()
        for visitor in range(30):
            service.post(f"visitor{visitor}", library.items["item_id"][:2])
        eventually(lambda: checkpoints(released), seconds=20)
    with in_process(released) as service:
        assert service.get(f"users/{USER}/recommendations")["fallback"]
    assert b"visitor7" in checkpoints(released)[0].read_bytes()
    released("erase", "visitor7")
    assert not checkpoints(released)
