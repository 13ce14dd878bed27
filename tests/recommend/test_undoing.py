"""Undone dismissals and saved items, on which the service and the next build must agree."""

import random
from itertools import count

import polars as pl
import pytest

from suggestry.bundle.part import Contents
from suggestry.bundle.release import Release
from suggestry.bundle.settings import OnlineSettings
from suggestry.core.matrices.rows import from_cells
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME
from suggestry.ranking.list_builder import RANKED
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from suggestry.storage.eventlog.entries import Event
from tests.helpers.readers import attributes
from tests.helpers.service import in_process

ITEMS = ["x", "y"]
_moments = count(1_700_000_000_000_000, 1_000_000)


def event(user_id, kind, item_id="x", **columns):
    return Event(user_id, item_id, kind, next(_moments), **columns)


def snapshot_of(events):
    columns = {"user_id": pl.String, "item_id": pl.String, "event": pl.String, "visitor_id": pl.String}
    rows = [[getattr(each, name) for name in (*columns, "timestamp")] for each in events]
    frame = pl.DataFrame(rows, columns | {"timestamp": pl.Int64}, orient="row").cast({"timestamp": TIME})
    return Snapshot.of(events=frame, items=pl.DataFrame({"item_id": ITEMS}))


def served(built, since=()):
    """The service, with a release of some events and the rest in its log."""
    lists, nowhere = RANKED.to_frame(), pl.Series([], dtype=pl.Int32)
    charts, neighbours = lists.with_columns(chart=pl.lit("popular")), from_cells(nowhere, nowhere, (2, 2))
    settings = OnlineSettings(rules={}, live={}, notifications={}, clients={}, middle_rating=None, only_listed=True)
    live = LiveState(Release.in_memory(Contents(snapshot_of(built), [lists], charts, neighbours, settings)))
    for each in since:
        live.apply(each, each.timestamp / 1e6)
    return live


def view_of(live, user_id):
    """What is kept out of a user's lists, what they like, and what they have saved."""
    released, user = live.release.reader(user_id), live.users.get(user_id)
    liked = set(Request(live, Query(user_id=user_id), 0).history.tolist())
    return set(live.seen_or_written(user_id, released, user).tolist()), liked, set(user.saved(released))


@pytest.mark.parametrize(
    ("story", "is_seen", "is_liked", "is_saved"),
    [
        ("dismiss undismiss", False, False, False),
        ("view dismiss undismiss", True, True, False),
        ("save dismiss undismiss", True, True, True),
        ("save dismiss", True, False, False),
        ("save remove dismiss undismiss", True, False, False),
        ("save remove like", True, True, False),
        ("dismiss undismiss dismiss", True, False, False),
    ],
)
def test_an_undone_dismissal_leaves_things_as_they_were(story, is_seen, is_liked, is_saved):
    events = [event("ada", kind) for kind in story.split()]
    found = view_of(served([event("bo", "view"), events[0]], events[1:]), "ada")
    assert [bool(each) for each in found] == [is_seen, is_liked, is_saved]


def test_the_service_agrees_with_a_build_wherever_the_last_one_fell():
    """Each reader is one random story. Some begin it on a device, and sign in on the way."""
    chance, readers = random.Random(1), [f"reader{number}" for number in range(600)]
    kinds = ["view", "save", "like", "remove", "dismiss", "dismiss", "undismiss", "undismiss"]
    built, since = [], []
    for reader in readers:
        on_a_device = [f"{reader}'s"] * chance.choice([0, 0, 3])
        story = [event(each, chance.choice(kinds), chance.choice(ITEMS)) for each in on_a_device]
        story += [event(reader, "sign_in", None, visitor_id=each) for each in on_a_device[:1]]
        story += [event(reader, chance.choice(kinds), chance.choice(ITEMS)) for _ in range(5)]
        cut = chance.randint(0, len(story))
        built, since = built + story[:cut], since + story[cut:]
    live, rebuilt = served(built, since), served(built + since)
    assert [view_of(live, each) for each in readers] == [view_of(rebuilt, each) for each in readers]


def test_a_build_learns_nothing_from_an_undone_dismissal():
    read = [event("ada", "share"), event("bo", "displayed")]
    undone = [event(user_id, kind) for user_id in ("ada", "bo") for kind in ("dismiss", "undismiss")]
    plain, with_undone = snapshot_of(read), snapshot_of(read + undone)
    for table in ("pairs", "interactions", "impressions", "dismissals"):
        assert getattr(with_undone, table).equals(getattr(plain, table)), table


@pytest.mark.parametrize(
    ("story", "stands"),
    [("share dismiss", False), ("share dismiss undismiss", True), ("share dismiss remove save undismiss", False)],
)
def test_followers_hear_of_a_share_again_once_a_dismissal_is_undone(story, stands):
    assert served([event("bo", "view")], [event("ada", kind) for kind in story.split()]).stands("ada", 0) is stands


@pytest.mark.slow
def test_what_is_undone_stays_undone_in_the_next_release(released):
    def state(service):
        service.client.get(service.client.post("/v1/users/ada/links").json()["portal"].partition(":8000")[2])
        return (
            attributes(service.client.get("/saved"), "data-share"),
            attributes(service.client.get("/following"), 'class="change" name="unfollow" value'),
            service.mine("ada", where=f"item_id IN {(saved, dismissed, undone)}"),
        )

    with in_process(released) as service:
        saved, dismissed, undone = service.ids("popular")[:3]
        service.post("ada", [saved], "save")
        service.post("ada", [saved, dismissed, undone], "dismiss")
        service.post("ada", [saved, undone], "undismiss")
        for method, other in [("PUT", "reader-0001"), ("PUT", "reader-0002"), ("DELETE", "reader-0001")]:
            service.client.request(method, f"/v1/users/ada/follows/{other}").raise_for_status()
        assert state(service) == (expected := ([f"https://example.org/papers/{saved}"], ["reader-0002"], [undone]))
    released.release()
    with in_process(released) as service:
        assert state(service) == expected
        service.now += 60
        service.post("ada", [dismissed], "undismiss")
        assert sorted(state(service)[2]) == sorted([dismissed, undone])
