"""What readers get between releases: charts, new items, filters, languages, interests and reasons."""

import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.helpers.service import in_process
from tests.helpers.site import Site

YESTERDAY = datetime(2025, 12, 31, tzinfo=UTC)
TOPICS = {"bees": "hive honey pollen queen swarm nectar", "stars": "galaxy orbit comet nebula quasar pulsar"}
PLAIN = "[clients.default]\ndithering = 1\nvary_visits = false\n"


def catalogue():
    """Each topic has items in two languages. Those in `archive` are never read."""
    chance, rows = random.Random(0), []
    for topic, words in TOPICS.items():
        for number in range(90):
            title = f"{' '.join(chance.sample(words.split(), 2))} {topic}{number} report{number % 45}"
            rows.append((f"{topic}{number}", title, ["archive" if number >= 70 else "news"], ("en", "pt")[number % 2]))
    rows += [("both", "Machine learning today", ["news"], "en"), ("one", "Learning to swim", ["news"], "en")]
    rows += [(f"copy{n}", f"Five ways to keep wild ants{end}", ["news"], "en") for n, end in enumerate(("", " | Hive"))]
    return pl.DataFrame(rows, ["item_id", "title", "categories", "language"], orient="row")


def reading():
    """With no times, so that fixed weights serve. Reader 0 of each topic reads only English."""
    chance, rows = random.Random(0), []
    for topic in TOPICS:
        for user in range(20):
            rows += [(f"{topic}-fan{user}", f"{topic}{n}") for n in chance.sample(range(0, 70, 1 if user else 2), 8)]
    rows += [(f"stars-fan{user}", f"copy{n}") for user in range(10, 20) for n in (0, 1)]
    return pl.DataFrame(rows, ["user_id", "item_id"], orient="row")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("live-lists"))
    site.configure(PLAIN)
    site.load("items", catalogue())
    site.load("events", reading())
    site.load("users", "user_id,interests\nbees-fan5,machine learning\n")
    site.release()
    return site


@pytest.fixture
def service(built, tmp_path):
    with in_process(built.copy(tmp_path)) as service:
        yield service


def reasons(service, path, **query):
    return {each["resource"]["id"]: each["reason"]["text"] for each in service.get(path, **query)["recommendations"]}


def crowd_reads(service, item, readers):
    rows = [{"user_id": f"crowd{number}", "item_id": item, "event": "view"} for number in range(readers)]
    service.client.post("/v1/events", json=rows).raise_for_status()


def test_with_no_times_and_no_news_a_list_is_the_releases(service, built):
    released = built.lists().filter(user_id="bees-fan3")["item_id"].to_list()
    assert service.mine("bees-fan3", limit=30) == released[:30]


def test_a_story_that_is_read_after_the_release_leads_the_charts_and_reaches_new_visitors(service):
    service.set("items", "story", title="A volcano erupts")
    crowd_reads(service, "story", 500)
    for path in ("popular", "trending", "latest", "users/stranger/recommendations"):
        assert service.ids(path)[0] == "story", path
    assert "story" in service.mine("bees-fan1")
    assert "story" not in service.ids("popular", category="news")
    for chart in ("popular", "trending"):  # Readers share a chart, but what one has seen is theirs alone.
        assert ["story" in service.ids(chart, user_id=user) for user in ("crowd1", "stranger")] == [False, True]


def test_a_reader_who_has_seen_the_whole_top_of_a_chart_gets_what_comes_next(service):
    stories = [f"story{number}" for number in range(120)]
    service.client.put("/v1/items", json=[{"item_id": each, "title": each} for each in stories]).raise_for_status()
    for reader in range(8):
        service.post(f"crowd{reader}", stories[:110] if reader < 2 else stories)
    assert set(service.ids("trending", user_id="crowd0")) == set(stories[110:])


def test_latest_is_in_order_of_publication_within_the_filters(service):
    for name, hours, category in (("old", 30, "a"), ("new", 1, "a"), ("middle", 5, "b"), ("embargoed", -99, "a")):
        published = datetime.fromtimestamp(service.now, UTC) - timedelta(hours=hours)
        service.set("items", name, title=name, categories=[category], published=published.isoformat())
    assert service.ids("latest", limit=3) == ["new", "middle", "old"]
    assert service.ids("latest", category="a") == ["new", "old"]


def test_related_has_only_the_pages_subject_and_read_next_keeps_a_share_for_it(service):
    def under(page, name, **options):
        body = {"item_id": page, "lists": [{"list": name, "limit": 4, **options}]}
        (found,) = service.client.post("/v1/lists", json=body).raise_for_status().json()["lists"]
        return [each["resource"]["id"] for each in found["recommendations"]]

    titles = {
        "page": "What does a volcano do to a K2 glacier",
        "near": "Volcano melts glacier",
        "far": "Volcano tours",
        "absurd": "What does coffee do to you",
        "twin": "What does a volcano do to a K2 glacier?",
    }
    for name, title in titles.items():
        service.set("items", name, title=title, language="en")
    service.set("items", "foreign", title="Subir o K2", language="pt")
    service.set("items", "unknown", title="Glacier walks")
    assert under("page", "related") == ["near", "unknown", "far"]
    assert under("page", "related", language=["pt"]) == ["foreign"]
    assert "foreign" in under("page", "related", language=["*"])
    assert under("absurd", "related") == under("no such", "related") == []
    assert sum(item in ("near", "unknown", "far") for item in under("page", "read-next")) >= 2
    listed = service.get("users/stranger/recommendations", item_id="bees1", limit=30)["recommendations"]
    assert {each["resource"]["language"] for each in listed} <= {"pt", None}


def test_read_next_follows_the_item_on_the_screen(service):
    for reader in ("stranger", "bees-fan1"):
        found = service.mine(reader, item_id="stars3")
        assert "stars3" not in found
        assert sum(item.startswith("stars") for item in found) >= 4, reader
    assert service.mine("bees-fan1", item_id="no such") == service.mine("bees-fan1")
    assert service.client.get("/v1/popular?item_id=stars3").status_code == 400


def test_a_filter_gets_the_best_of_what_it_allows(service):
    for topic in TOPICS:
        assert all(item.startswith(topic) for item in service.mine(f"{topic}-fan2", category="archive", limit=5))


def test_a_readers_language_counts(service):
    def languages(user):
        return {
            each["resource"]["language"] for each in service.get(f"users/{user}/recommendations")["recommendations"]
        }

    assert languages("bees-fan0") == {"en"}
    assert languages("bees-fan1") == {"en", "pt"}
    service.set("users", "newcomer", language="pt")
    assert languages("newcomer") == {"pt"}


def test_each_interest_has_a_place_on_the_first_page_and_only_whole_matches_are_called_so(service):
    assert reasons(service, "users/bees-fan5/recommendations")["both"] == "Matches your interest in “machine learning”"
    assert "Matches" not in reasons(service, "users/bees-fan5/recommendations", limit=100).get("one", "")
    service.set("items", "new", title="Volcanoes of Iceland")
    service.set("users", "bees-fan1", interests=["swim", "comet", "iceland volcano", "nothing matches this"])
    for limit in (3, 10):
        given = set(reasons(service, "users/bees-fan1/recommendations", limit=limit).values())
        assert {f"Matches your interest in “{each}”" for each in ("swim", "comet", "iceland volcano")} <= given


def test_an_item_is_called_much_read_only_while_it_is(service):
    crowd_reads(service, "bees80", 1)
    assert "read" not in reasons(service, "users/stranger/recommendations", limit=100)["bees80"]
    crowd_reads(service, "bees80", 5)
    assert reasons(service, "users/stranger/recommendations")["bees80"] == "Much read just now"
    service.now += 30 * 86_400
    assert reasons(service, "users/stranger/recommendations", limit=100)["bees80"] == "Popular on this site"


def test_it_takes_two_readers_to_say_that_readers_of_one_item_read_another(service):
    crowd_reads(service, "bees86", 5)  # Or being the most read would be the reason.
    service.post("alice", ["bees80", "stars82"])
    assert "Readers" not in reasons(service, "users/a/recommendations", item_id="bees80", limit=100)["stars82"]
    service.post("bob", ["bees80", "stars82"])
    assert "Readers of" in reasons(service, "users/a/recommendations", item_id="bees80", limit=100)["stars82"]


def test_an_interest_keeps_its_place_under_a_cap(service):
    service.client.put("/v1/rules/one", json={"action": "cap", "by": "categories", "most": 1}).raise_for_status()
    service.set("users", "bees-fan1", interests=["swim"])
    assert "one" in service.mine("bees-fan1")


def test_near_duplicate_titles_do_not_stand_together(service):
    for path in ("popular", "users/stranger/recommendations"):
        assert len({"copy0", "copy1"} & set(service.ids(path, limit=100))) == 1
    assert "copy1" not in service.ids("items/copy0/similar", limit=100) + service.mine("a", item_id="copy0", limit=100)
    assert set(service.ids("search", q="ants")) == {"copy0", "copy1"}


def test_max_share_caps_what_only_live_reading_proposes(built, tmp_path):
    site = built.copy(tmp_path)
    site.configure(PLAIN + "[live]\nmax_share = 0.3\n")
    site.release()
    stories = [f"stars{number}" for number in range(70, 90)]
    with in_process(site) as service:
        for story in stories:
            crowd_reads(service, story, 20)
        assert 2 <= len(set(stories) & set(service.mine("bees-fan1"))) <= 3
