import gc
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest

import suggestry
from suggestry.data.tables import ITEMS
from suggestry.search.index import SearchIndex, build_index, documents
from suggestry.site.home import Home
from tests.helpers.service import in_process
from tests.helpers.site import computed, eventually

USER = "reader-0001"
MINE = f"users/{USER}/recommendations"
CLIENTS = "[clients.plain]\ndithering = 1\nvary_visits = false\n[clients.still]\ndithering = 1\ndiscounting = 0\n"


@pytest.fixture(scope="module")
def configured(tmp_path_factory, released_once):
    site = released_once.copy(tmp_path_factory.mktemp("online"))
    site.configure(CLIENTS + "[traces]\nretention_days = 1\n")
    site.release()
    return site


@pytest.fixture
def site(configured, tmp_path):
    return configured.copy(tmp_path)


@pytest.fixture
def service(site):
    with in_process(site) as service:
        yield service


@pytest.fixture(params=[MINE, "users/stranger/recommendations", "popular", "trending", "latest", "similar"])
def route(request, library):
    return (
        f"items/{quote(library.items['item_id'][1], safe='')}/similar" if request.param == "similar" else request.param
    )


def test_every_route_filters_and_stays_full(service, route, library):
    user = route.split("/")[1] if route.startswith("users") else "someone"
    top = service.ids(route, limit=100, user_id=user)
    service.post(user, top[:40])
    service.post(user, top[40:60], "dismiss")
    service.set("items", top[60], "PATCH", hidden=True)
    service.set("items", top[61], "PATCH", published="2026-01-02")
    service.set("items", top[62], "PATCH", author_ids=[user])
    after = service.ids(route, limit=60, user_id=user, exclude=top[63:66])
    assert len(set(after)) == 60
    assert not set(after) & set(top[:66])

    category, recent = library.items["categories"][0][0], datetime(2025, 1, 1, tzinfo=UTC)
    fitting = library.items.filter(
        pl.col("categories").list.contains(category), pl.col("published") > recent, language="en"
    )
    narrow = service.ids(route, limit=5, category=category.upper(), language="en", max_age_days=365)
    assert len(narrow) == 5
    assert set(narrow) <= set(fitting["item_id"])


def test_an_item_appears_when_it_is_published(service):
    service.set("items", "embargoed", title="Axolotl limbs", published="2026-01-02")
    assert service.ids("search", q="axolotl") == []
    service.now += 86_400
    assert service.ids("search", q="axolotl") == ["embargoed"]


def test_reading_one_record_of_a_work_is_reading_it(service):
    (top,) = service.mine(USER, limit=1)
    service.set("items", "preprint", canonical_id=top)
    service.post(USER, ["preprint"])
    assert not {top, "preprint"} & set(service.mine(USER, limit=100))


def test_records_that_are_tied_together_live_count_as_one(service):
    service.set("items", "early-copy", title="Axolotl", canonical_id="original")
    service.set("items", "original", title="Axolotl")
    service.set("items", "late-copy", title="Axolotl", canonical_id="original")
    assert len(service.ids("search", q="axolotl")) == 1
    read, other = service.mine(USER, limit=2)
    service.post(USER, [read])
    service.set("items", read, "PATCH", canonical_id=other)
    assert other not in service.mine(USER, limit=100)


def test_an_interest_is_a_reason_only_while_it_is_stated_and_matches(service, library):
    def reasons(user):
        return {
            entry["reason"]["text"]
            for entry in service.get(f"users/{user}/recommendations", limit=100)["recommendations"]
        }

    user, interests = library.users.join(library.events, "user_id", "anti")["user_id", "interests"].row(0)
    assert f"Matches your interest in “{interests[0]}”" in reasons(user)
    service.set("users", user, "PATCH", interests=["the zzz of zzz"])
    assert not any("interest" in text for text in reasons(user))


def test_a_takedown_in_a_file_counts_at_once_and_undoing_it_does_too(service, site):
    (top,) = service.ids("popular", limit=1)
    number = site.load("items", f"item_id,hidden\n{top},true\n", "--json").json["id"]
    assert top not in service.ids("popular")
    site("undo-import", number)
    assert top in service.ids("popular")


def test_a_title_that_is_taken_down_is_no_longer_given_as_a_reason(service, library):
    def reasons():
        return " ".join(entry["reason"]["text"] for entry in service.get(MINE, limit=100)["recommendations"])

    quoted = [item for item, title in library.items["item_id", "title"].rows() if f"“{title}”" in reasons()]
    for item in quoted:
        service.set("items", item, "PATCH", hidden=True)
    assert quoted
    assert not any(
        f"“{title}”" in reasons() for title in library.items.filter(pl.col("item_id").is_in(quoted))["title"]
    )


@pytest.mark.parametrize(("arriving", "kept"), [((), 45), (("displayed",), 15), (("displayed", "save"), 10)])
def test_pages_neither_repeat_nor_skip(service, arriving, kept):
    """A save changes what is best, so the later pages are then other ones."""
    whole, paged, ranks, cursor = service.mine(USER, limit=50), [], [], ""
    assert whole != service.mine(USER, limit=50, client="plain")
    for _ in range(5):
        page = service.get(MINE, cursor=cursor)
        items, cursor = [entry["resource"]["id"] for entry in page["recommendations"]], page["next_cursor"]
        paged, ranks = paged + items, ranks + [entry["rank"] for entry in page["recommendations"]]
        for kind in arriving:
            service.post(USER, items[:2] if kind == "save" else items, kind, trace_token=page["trace_token"])
            service.now += 1000
    assert (len(set(paged)), ranks) == (50, list(range(1, 51)))
    assert set(whole[:kept]) <= set(paged)


def test_paging_ends_with_the_last_item(service, library):
    items, cursor = [], ""
    while cursor is not None:
        page = service.get("popular", limit=90, cursor=cursor)
        items, cursor = items + [entry["resource"]["id"] for entry in page["recommendations"]], page["next_cursor"]
    assert (
        sorted(items)
        == library.items.filter(~pl.col("hidden"), pl.col("canonical_id").is_null())["item_id"].sort().to_list()
    )


def test_a_visit_keeps_its_order_and_the_next_never_has_the_same(service):
    for client in ("default", "still"):
        last = None
        for _ in range(4):
            page = service.get(MINE, limit=3, client=client)
            items = [entry["resource"]["id"] for entry in page["recommendations"]]
            service.get(f"traces/{page['trace_token']}")
            assert items == service.mine(USER, limit=3, client=client) != last
            last, service.now = items, service.now + 3600


def test_what_is_shown_and_passed_over_sinks_for_clients_that_discount(service):
    (top,) = service.mine(USER, limit=1, client="plain")
    for token in range(30):
        service.post(USER, [top], "displayed", trace_token=str(token))
    assert service.mine(USER, limit=1, client="plain") != [top] == service.mine(USER, limit=1, client="still")
    service.now += 365 * 86_400
    assert service.mine(USER, limit=2, client="plain").count(top) == 1


def test_readers_of_different_topics_get_different_lists_and_a_fallback_is_labelled(service, library):
    one, other = library.users.unique("discipline", keep="first", maintain_order=True)["user_id"][:2]
    assert len(set(service.mine(one)) & set(service.mine(other))) < 4
    assert not service.get(f"users/{one}/recommendations")["fallback"]
    assert service.get("users/stranger/recommendations")["fallback"]
    assert service.get("popular", discipline="no such")["fallback"]


def topic_of(library, items):
    return library.items.filter(pl.col("item_id").is_in(items))["tags"].list.first().mode().to_list()


def test_typed_interests_give_fitting_articles_at_once(service, library):
    topic = library.items["tags"][0][0]
    service.set("users", "typist", interests=[topic.upper()])
    found = service.get("users/typist/recommendations", limit=5)
    assert not found["fallback"]
    assert {entry["reason"]["text"] for entry in found["recommendations"]} == {
        f"Matches your interest in “{topic.upper()}”"
    }
    assert topic_of(library, service.mine("typist", limit=5)) == [topic]


def test_a_new_user_and_a_new_item_are_usable_with_no_rebuild(service, library):
    old = library.items.filter(language="en").row(0, named=True)
    service.set("items", "new", title=f"{old['title']}, remeasured", tags=old["tags"])
    service.post("newcomer", ["new"], "save")
    for found in (service.mine("newcomer", limit=5), service.ids("items/new/similar", limit=5)):
        assert topic_of(library, found) == old["tags"][:1]
    assert "new" not in service.mine("newcomer", limit=100)

    service.post("colleague", [old["item_id"]], "save")
    service.set("users", USER, "PATCH", interests=["remeasured"])
    assert "new" in service.mine("colleague")
    assert "new" in service.mine(USER)
    assert "new" in service.ids("search", q="Remeasured")


def test_an_anonymous_visit_gets_more_of_what_it_looked_at(service, library):
    topic = library.items["tags"][0][0]
    looked_at = library.items.filter(pl.col("tags").list.first() == topic)["item_id"][:3].to_list()
    found = service.client.post("/v1/recommendations", json={"item_ids": [*looked_at, "unknown"]}).json()
    items = [entry["resource"]["id"] for entry in found["recommendations"]]
    assert topic in topic_of(library, items)
    assert not found["fallback"]
    assert not set(items) & set(looked_at)


def test_search_ignores_case_and_accents_and_takes_text_as_text(service, library):
    item, title = library.items.filter(~pl.col("hidden"), pl.col("canonical_id").is_null())["item_id", "title"].row(3)
    found = service.ids("search", q=title)
    assert item in found[:3]
    assert service.ids("search", q=title.upper().replace("E", "É")) == service.ids("search", q=f'"{title}"*(:') == found
    assert service.ids("search", q="' -- ;") == []


@pytest.mark.slow
def test_of_two_equal_matches_the_more_read_comes_first(tmp_path, released_once):
    site = type(released_once)(tmp_path)
    site.load("items", "item_id,title\na,Bees\nb,Bees\nc,Bees\nd,Stars\n")
    site.load("events", "user_id,item_id\nu,b\nv,b\nv,a\n")
    site.release()
    with in_process(site) as service:
        assert service.ids("search", q="bee") == ["b", "a", "c"]


def test_a_long_word_is_found(site):
    words = ["우주배경복사관측", "Rindfleischetikettierungsueberwachungsaufgabenuebertragungsgesetz"]
    files = build_index(documents(ITEMS.complete(pl.DataFrame({"item_id": words, "title": words}))))
    index = SearchIndex(files.to_arrow, Home(site.folder / "a [home] #1?%20").folder("cache", "search") / "checksum")
    assert [item for word in words for item, _ in index.search(word, 5)] == words


def test_if_search_fails_lists_fall_back_and_say_so(service, site):
    shutil.rmtree(site.path / "cache")
    service.set("users", "typist", interests=["pollination"])
    for found in (service.get("search", q="pollination"), service.get("users/typist/recommendations")):
        assert found["fallback"]
        assert len(found["recommendations"]) == 10


def test_a_retry_is_one_event(service):
    for columns in ({"event_id": "1"}, {"timestamp": 1767225600}, {"trace_token": "t"}):
        assert service.post("u", ["x"], **columns)["duplicates"] == 0
        service.now += 599
        assert service.post("u", ["x"], **columns)["duplicates"] == 1
    assert service.post("u", ["x"], timestamp="2026-01-01T01:00:00+01:00")["duplicates"] == 1
    service.now += 1200
    assert service.post("u", ["x"], trace_token="t")["duplicates"] == 0
    assert service.post("u", ["x"], "veiw")["unknown_events"] == {"veiw": 1}


@pytest.mark.slow
def test_ten_retention_periods_of_one_off_visitors_level_off(service, site):
    def stored():
        with closing(sqlite3.connect(site.path / "state.db")) as db:
            return db.execute("SELECT count(*), (SELECT * FROM pragma_page_count) FROM traces").fetchone()

    sizes, package = [], Path(suggestry.__file__).parent
    # SQLite's driver keeps a statement for each size of batch, up to its own limit.
    filters = [tracemalloc.Filter(True, f"{package}/*"), tracemalloc.Filter(False, f"{package}/storage/*")]
    # Numba's look-ups on a named tuple leave strings in the interpreter's attribute cache, which has a fixed size.
    filters.append(tracemalloc.Filter(False, f"{package}/recommend/activity/*"))
    tracemalloc.start()
    for period in range(10):
        service.now += 86_401
        tokens = [service.get(f"users/{period}-{visitor}/recommendations")["trace_token"] for visitor in range(40)]
        service.get(f"traces/{tokens[-1]}")
        eventually(lambda: stored()[0] == 40, seconds=10)
        gc.collect()  # It also empties the free lists, whose tuples would count as ours.
        ours = tracemalloc.take_snapshot().filter_traces(filters)
        sizes.append((stored()[1], sum(trace.size for trace in ours.traces)))
    tracemalloc.stop()
    assert sizes[-1][0] <= sizes[2][0] + 10  # Each period writes about four pages.
    # The least of three, since an idle thread may still hold the trace that it has just looked up. The caches of
    # items are still filling, since each visitor has other draws.
    assert min(memory for _, memory in sizes[-3:]) <= sizes[2][1] + 15_000


def raw(site, table):
    return pl.read_parquet(site.path / "lake" / f"raw_{table}" / "**" / "*.parquet")


@pytest.mark.slow
def test_the_next_build_learns_from_posts(service, site, library):
    old = library.items["item_id"][0]
    follower, followed = library.follows["user_id", "followed_id"].row(0)
    service.post("newcomer", [old, "new"], "save", timestamp="2025-12-31T12:00:00Z")
    service.set("items", "new", title="First", published="2025-12-30")
    service.set("items", old, "PATCH", title="Posted")
    site.load("items", f"item_id,title\n{old},From a later file\n")
    service.set("items", "new", "PATCH", url="/new")
    service.set("users", "newcomer", email="n@example.org")
    service.client.put(f"/v1/users/newcomer/follows/{USER}").raise_for_status()
    service.client.delete(f"/v1/users/{follower}/follows/{followed}").raise_for_status()
    assert "the API since the last build: 8" in site("plan").err
    site.release()

    assert "newcomer" in site.lists()["user_id"]
    items = raw(site, "items").filter(pl.col("item_id").is_in([old, "new"]))
    assert items["title"].to_list() == ["From a later file", "First"]
    assert items["url"][1] == "/new"
    assert raw(site, "users").filter(user_id="newcomer")["email"].item() == "n@example.org"
    assert set(raw(site, "follows")["user_id", "followed_id"].rows()) ^ set(
        library.follows["user_id", "followed_id"].rows()
    ) == {("newcomer", USER), (follower, followed)}

    site.load("events", library.events.filter(pl.col("timestamp").dt.day() == 31)[1:], "--replace")
    site("evaluate")
    assert raw(site, "events").filter(user_id="newcomer").height >= 2


@pytest.mark.slow
def test_a_fix_after_a_blocked_build_reruns_only_its_part_while_events_arrive(service, site, library):
    service.post("early", library.items["item_id"][:2])
    site.configure("[checks]\nmin_recommendations = 1000")
    site.run(status=3)
    service.post("late", library.items["item_id"][:2])
    site.configure("[clients.default]\ndithering = 2")
    fixed = site.run()
    assert computed(fixed) == {"validated_recommendations"}
    assert "late" not in site.lists("--candidate", fixed["candidate"])["user_id"]
    site("reject", fixed["candidate"], "--why", "Try again")
    assert site.run()["computed"] == []
    assert "late" in site.lists("--candidate", site.run("--latest")["candidate"])["user_id"]
