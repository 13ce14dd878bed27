"""What may be served, and what one reader can do to everyone's lists."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.data.snapshot import Snapshot
from suggestry.models.most_read import MostRead
from suggestry.models.popular import Popular
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from tests.helpers.service import in_process
from tests.helpers.site import Site

TWINS = ["plumless", "buckeroo"]
"""They have one CRC32."""
STORIES = [f"story{number}" for number in range(24)]
YESTERDAY = datetime(2025, 12, 31, tzinfo=UTC)
ROUTES = ["popular", "trending", "users/u0/recommendations", "users/stranger/recommendations", "items/story0/similar"]
SETTINGS = "[rules]\nmax_age_days = 30\nmax_per_source = 2\n[events]\nrating_scale = [1, 5]\n"


def reading():
    chance = random.Random(0)
    rows = [(f"u{user}", item, "view") for user in range(12) for item in chance.sample(STORIES[:12], 4)]
    rows += [(f"u{user}", "undefined", "view") for user in range(1, 12)]
    rows += [("fickle", "story0", "dismiss"), ("u1", "archived", "view")]
    return pl.DataFrame(rows, ["user_id", "item_id", "event"], orient="row").with_columns(timestamp=YESTERDAY)


@pytest.fixture(scope="module")
def catalogued_once(tmp_path_factory):
    """The first twelve stories, which are all that is read, come from two sources. Each other item has its own."""
    site = Site(tmp_path_factory.mktemp("catalogued"))
    site.configure(SETTINGS)
    rows = [(item, f"Bees {item}", str(n % 2 if n < 12 else n), ["news"], YESTERDAY) for n, item in enumerate(STORIES)]
    rows += [(item, "Twin", item, [item], YESTERDAY) for item in TWINS]
    rows += [("archived", "Axolotl", "archive", [], YESTERDAY - timedelta(400))]
    site.load("items", pl.DataFrame(rows, ["item_id", "title", "source", "categories", "published"], orient="row"))
    site.imported = site.load("events", reading())
    site.release()
    return site


@pytest.fixture
def catalogued(catalogued_once, tmp_path):
    return catalogued_once.copy(tmp_path)


@pytest.fixture
def service(catalogued):
    with in_process(catalogued) as service:
        yield service


def everything(service):
    return {item for route in ROUTES for item in service.ids(route, limit=100)}


def paged(service, route, limit):
    items, cursor = [], ""
    while cursor is not None:
        page = service.get(route, limit=limit, cursor=cursor)
        items, cursor = items + [entry["resource"] for entry in page["recommendations"]], page["next_cursor"]
    return items


def test_only_the_catalogue_is_served_and_other_ids_wait_for_their_items(service, catalogued):
    for user in range(1, 6):
        service.post(f"u{user}", ["story0", "drafts/secret"], "like")
    for hidden in (True, False):
        service.set("items", "drafts/secret", "PATCH", hidden=hidden)
    assert everything(service) == {*STORIES, *TWINS}
    assert "undefined" not in catalogued.lists()["item_id"]
    assert service.client.get("/v1/items/drafts%2Fsecret").status_code == 404

    service.set("items", "undefined", title="Now it is")
    service.set("items", "record", title="Its record", canonical_id="drafts/secret")
    assert everything(service) == {*STORIES, *TWINS, "undefined", "record"}
    assert not {"undefined", "record"} & set(service.mine("u1", limit=100))


def test_the_import_and_the_review_count_events_outside_the_catalogue(catalogued_once, site):
    said = "The items table lacks 1 id, with 11 events."
    assert said in catalogued_once.imported.err
    assert any(said in warning for warning in catalogued_once("review", "--json").json["warnings"])
    assert site.load("events", reading(), "--json").json["unlisted_events"] == 0
    assert said in site.load("items", pl.DataFrame({"item_id": [*STORIES, "archived"]})).err


@pytest.mark.slow
def test_with_no_items_table_a_new_id_needs_three_readers_and_a_few_items_are_no_table(site):
    site.load("events", reading())
    assert site.load("items", "item_id,hidden\nstory1,true\n", "--json").json["unlisted_events"] == 0
    with in_process(site) as service:
        service.set("items", "story2", title="Described")
    site.release()
    with in_process(site) as service:
        assert everything(service) == set(reading()["item_id"]) - {"story1"}
        for user in ("a", "b", "b"):
            service.post(user, ["story0", "new"], "like")
            service.post(user, ["new"], "share")
        assert "new" not in everything(service)
        service.post("c", ["story0", "new"])
        assert "new" in everything(service)


@pytest.mark.slow
def test_a_file_of_items_is_a_catalogue_however_little_of_the_log_it_covers(site):
    site.load("items", "item_id,title\na,Bees\nb,Stars\n")
    site.load("events", "user_id,item_id\nu,a\n" + "".join(f"u{number},a?from={number}\n" for number in range(9)))
    site.release()
    with in_process(site) as service:
        assert service.ids("popular") == ["a", "b"]


def test_caps_hold_across_sources_and_pages(service):
    for route in ROUTES:
        for limit in (3, 100):
            sources = [item["source"] for item in paged(service, route, limit)]
            assert max(Counter(sources[:18]).values()) == 2, (route, limit)


def test_ids_and_groups_with_one_crc32_are_told_apart(service):
    assert sorted(item["id"] for item in paged(service, "popular", 1)) == sorted(STORIES + TWINS)
    for twin in TWINS:
        assert service.ids("popular", category=twin) == [twin]
        service.client.put(f"/v1/users/{twin}/follows/u0").raise_for_status()
    assert set(TWINS) <= {person["id"] for person in paged(service, "users/u0/who-to-follow", 1)}


def test_search_finds_what_is_too_old_to_recommend(service):
    assert service.ids("search", q="axolotl") == ["archived"]
    assert service.ids("search", q="axolotl", max_age_days=30) == []
    assert "archived" not in everything(service)


def test_viewing_what_was_dismissed_does_not_bring_more_like_it(service):
    def is_a_reason():
        return "Bees story0”" in str(service.get("users/fickle/recommendations", limit=100))

    service.post("fickle", ["story0"])
    assert not is_a_reason()
    service.post("fickle", ["story0"], "save")
    assert is_a_reason()


def test_unknown_parameters_and_long_ids_are_refused(service):
    def refusal(path, method="GET", **options):
        response = service.client.request(method, f"/v1/{path}", **options)
        assert response.status_code == 400, path
        return response.json()["detail"]

    about_someone = [f"users/{{}}/{name}" for name in ("recommendations", "who-to-follow", "similar", "notifications")]
    for route in [*ROUTES, *(each.format("u0") for each in about_someone)]:
        assert "'catgory'; the nearest is 'category'" in refusal(f"{route}?catgory=ai")
    assert "'catgory'" in refusal("recommendations?catgory=", "POST", json={"item_ids": []})
    for path in ("search?q=bees&sponsored=false", "items/story0?sponsored=false", "users/u0?sponsored=false"):
        assert "'sponsored'" in refusal(path)
    assert "'q'" in refusal("popular?q=bees")
    for route in [*about_someone, "users/{}", "items/{}", "items/{}/similar"]:
        assert "1,000 characters" in refusal(route.format("x" * 1001))
    assert service.mine("é" * 1000)


def histories(site, users):
    """Whether each user likes each item that they have seen, by the live release and the log."""
    with site.home.state.read() as db:
        live = LiveState(Release(site.home.lake, load_manifest(db, site.live())))
    live.catch_up(site.home.state.direct())
    requests = {user: Request(live, Query(user_id=user), 0) for user in users}
    return {
        (user, live.catalogue.id_and_card(item)[0]): item in request.history
        for user, request in requests.items()
        for item in live.seen_or_written(user, request.reader, request.user).tolist()
    }


@pytest.mark.slow
def test_the_service_and_a_rebuild_agree_on_what_is_seen_liked_and_withdrawn(catalogued):
    """Each user is one random sequence of posts, with a release in the middle of it."""
    chance, users = random.Random(1), [f"random{number}" for number in range(150)]
    kinds = ["view", "click", "save", "like", "remove", "dismiss", "displayed", "rate", "rate"]

    def post(service):
        rows = []
        for user in chance.choices(users, k=600):
            kind = chance.choice(kinds)
            row = {"user_id": user, "item_id": chance.choice(["story0", "story1", "unlisted"]), "event": kind}
            row["rating"] = chance.randint(1, 5) if kind == "rate" or chance.random() < 0.1 else None
            row["timestamp"] = chance.choice([None, *(YESTERDAY.timestamp() + step for step in (0, 1, 2, 87_000))])
            rows.append(row | {"event_id": str(chance.random())})
        for start in range(0, len(rows), 50):
            service.now += 1
            service.client.post("/v1/events", json=rows[start : start + 50]).raise_for_status()

    def unseen(service):
        return [set(service.ids("search", q="story0 story1", user_id=user)) for user in users[:30]]

    def rebuild():
        lenient = "[checks]\nmax_coverage_fall = 1\nmax_sameness_rise = 1\nmin_held_out_users = 1000\n"
        catalogued.configure(SETTINGS + lenient)
        catalogued.release()

    with in_process(catalogued) as service:
        post(service)
    rebuild()
    with in_process(catalogued) as service:
        service.now += 60
        post(service)
        served, listed = histories(catalogued, users), unseen(service)
    rebuild()
    with in_process(catalogued) as service:
        assert unseen(service) == listed
    assert histories(catalogued, users) == served
    assert min(Counter(served.values())[liked] for liked in (True, False)) > 50


@pytest.mark.parametrize("chart", [MostRead, Popular])
def test_one_reader_cannot_write_the_charts_of_a_quiet_site(chart):
    crowd = [
        (f"u{user}", STORIES[(user + step) % 24], YESTERDAY - timedelta(40)) for user in range(30) for step in range(4)
    ]
    pushed = [("pusher", f"pushed{number}", YESTERDAY) for number in range(100)]
    events = pl.DataFrame(crowd + pushed, ["user_id", "item_id", "timestamp"], orient="row")
    top = chart(Snapshot.of(events=events, now=YESTERDAY)).recommend(10).filter(user_id="")["item_id"]
    assert top.is_in(STORIES).sum() == 10


@pytest.mark.parametrize("count", [4, 100])
def test_one_reader_gains_at_most_one_place_in_ten(released, library, count):
    users = library.events["user_id"].unique().sort()[:30]

    def tops(service):
        return [service.mine(user) for user in users]

    def places(lists):
        return sum(item in pushed for top in lists for item in top)

    with in_process(released) as service:
        pushed = service.ids("popular", limit=100, cursor=service.get("popular", limit=90)["next_cursor"])[-count:]
        before = tops(service)
        for kind in ("view", "like"):
            service.post("pusher", pushed, kind, timestamp=library.events["timestamp"].max().isoformat())
        for old, new in zip(before, tops(service), strict=True):
            assert places([new]) <= places([old]) + 2  # Its one place, and one that dithering may draw in.
        assert places(tops(service)) - places(before) <= len(users)
    if count == 100:
        released.release()
        with in_process(released) as service:
            assert places(tops(service)) - places(before) <= len(users)
