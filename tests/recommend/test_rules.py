"""Editors' rules, through the service and the commands."""

import asyncio
import random
import threading
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suggestry.data.tables import METADATA_PREFIX
from suggestry.delivery.lists import serve
from suggestry.delivery.worker import Worker
from suggestry.privacy.disclosure import data_about
from suggestry.recommend import routes
from suggestry.recommend.query import Query
from suggestry.recommend.responses import with_cards
from suggestry.recommend.rules.actions import Pin
from suggestry.recommend.rules.conditions import evaluate
from suggestry.recommend.rules.rulebook import rulebook_of
from tests.helpers.remains import places_with
from tests.helpers.service import in_process
from tests.helpers.site import Site, eventually

SECTIONS = ["Sport", "Arts", "Money", "Science"]
CONDITIONS = {
    "sponsored = 'true'": lambda item: item["metadata"].get("sponsored") == "true",
    "list_contains(categories, 'Sport')": lambda item: "Sport" in item["categories"],
    "source <> 'Desk 1'": lambda item: item["source"] != "Desk 1",
    "item_id NOT LIKE '%3'": lambda item: not item["id"].endswith("3"),
    "language = 'de'": lambda item: item["language"] == "de",
}
READERS = {
    "tier IS DISTINCT FROM 'paid'": lambda user: user.get("tier") != "paid",
    "tier = 'trial'": lambda user: user.get("tier") == "trial",
    "tier = 'paid' AND language IS NULL": lambda user: user.get("tier") == "paid" and "language" not in user,
}
COVER_HOME = {"home": True, "ho*": True, "h*": True, "*": True, "other": False, "home-*": False, "ho": False}
RANKED = ["users/u1/recommendations", "users/new/recommendations", "recommendations", "items/a1/similar"]
RANKED += ["popular", "trending", "latest", "search"]
NO_ADS = {"action": "exclude", "where": "sponsored = 'true'"}


def article(number):
    return {
        "title": f"Report topic{number} place{number}",
        "source": f"Desk {number % 7}",
        "categories": sorted({SECTIONS[number % 4], SECTIONS[number % 3]}),
        "language": "en",
        "sponsored": "true" if number % 5 == 0 else "false",
        "published": f"2025-12-{1 + number % 28:02}T00:00:00Z",
    }


def translation(number, version):
    """Of an article, with other columns than it has."""
    return article(version) | {"title": article(number)["title"], "language": "de", "canonical_id": f"a{number}"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site, chance = Site(tmp_path_factory.mktemp("rules")), random.Random(0)
    site.load("items", pl.DataFrame([{"item_id": f"a{number}", **article(number)} for number in range(40)]))
    site.load("items", pl.DataFrame([{"item_id": f"de{n}", **translation(n, 3 * n + 1)} for n in range(0, 40, 2)]))
    reads = [(f"u{user}", f"a{number}") for user in range(30) for number in chance.sample(range(40), 6)]
    site.load("events", pl.DataFrame(reads, ["user_id", "item_id"], orient="row"))
    site.load("users", "user_id,tier,language\nu1,paid,\nu2,paid,en-GB\nu3,free,\n")
    site.release()
    return site


@pytest.fixture
def site(built, tmp_path):
    return built.copy(tmp_path)


@pytest.fixture
def service(site):
    with in_process(site) as service:
        yield service


@pytest.fixture(scope="module")
def busy(built, tmp_path_factory):
    """A service in which `fan` has notifications."""
    site = built.copy(tmp_path_factory.mktemp("busy"))
    with in_process(site) as service:
        for friend in ("ann", "bo"):
            service.client.put(f"/v1/users/fan/follows/{friend}").raise_for_status()
        for friend in ("ann", "bo"):
            service.post(friend, ["a0", "a3", "a4", "a7", "a8"], "like")
        assert len(service.ids("users/fan/notifications")) == 5
        yield service


def whole_list(service, route, **query):
    query |= {"q": "report"} if route == "search" else {}
    body, items = {"item_ids": ["a2"]} if route == "recommendations" else None, []
    while True:
        reply = service.client.request("POST" if body else "GET", f"/v1/{route}", params=query, json=body)
        page = reply.raise_for_status().json()
        items += [each["resource"] for each in page["recommendations"]]
        if not page["next_cursor"]:
            return items
        assert page["recommendations"]
        query["cursor"] = page["next_cursor"]


def ids(items):
    return [each["id"] for each in items]


def traced(service, path, **query):
    return service.get(f"traces/{service.get(path, **query)['trace_token']}")["served"]


def rules_of(action, **fields):
    scope = {"client": st.sampled_from(list(COVER_HOME)), "readers": st.sampled_from(list(READERS))}
    return st.fixed_dictionaries({"action": st.just(action), **fields}, optional=scope)


WHERE = st.sampled_from(list(CONDITIONS))
TIER = st.sampled_from([None, "trial", "paid"])
RULES = st.tuples(
    st.lists(rules_of("exclude", where=WHERE) | rules_of("require", where=WHERE), max_size=2),
    st.lists(rules_of("boost", where=WHERE, factor=st.sampled_from([0.1, 50])), max_size=1),
    st.lists(
        rules_of("cap", by=st.sampled_from(["categories", "source", "sponsored"]), most=st.integers(1, 5)), max_size=2
    ),
    st.lists(
        rules_of("pin", item_id=st.integers(0, 44).map("a{}".format), position=st.integers(1, 12)),
        max_size=3,
        unique_by=(lambda pin: pin["item_id"], lambda pin: pin["position"]),
    ),
).map(lambda kinds: [rule for kind in kinds for rule in kind])


@settings(max_examples=25)
@given(RULES, st.none() | WHERE, st.integers(4, 11), st.integers(0, 44), st.integers(100, 200), st.booleans(), TIER)
def test_no_list_on_any_route_breaks_a_rule_across_pages(busy, rules, where, limit, changed, version, in_german, tier):
    for number, rule in enumerate(rules):
        busy.set("rules", f"rule{number}", **rule)
    language = {"language": "de"} if in_german else {}
    query = {"client": "home"} | language | ({"where": where} if where else {})
    busy.get("popular", **query)
    busy.set("items", f"a{changed}", **article(version) | {"title": article(changed)["title"]})
    busy.set("items", f"de{changed}", **translation(changed, version + 1))
    for user in ("new", "fan"):
        busy.set("users", user, "PATCH", tier=tier)
    users = {"u1": {"tier": "paid"}, "new": {"tier": tier}, "fan": {"tier": tier}}
    served = {route: whole_list(busy, route, limit=limit, **query) for route in [*RANKED, "users/fan/notifications"]}
    for number in range(len(rules)):
        busy.client.delete(f"/v1/rules/rule{number}").raise_for_status()

    rules = [rule for rule in rules if COVER_HOME[rule.get("client", "*")]]
    rules += [{"action": "require", "where": where}] if where else []
    for route, items in served.items():
        user = users[route.split("/")[1]] if route.startswith("users/") else {}
        theirs = [rule for rule in rules if "readers" not in rule or READERS[rule["readers"]](user)]
        unruled = whole_list(busy, route, limit=100, **language)
        assert_obeys(items, theirs, unruled, in_german=in_german, takes_pins=route in RANKED)


def assert_obeys(items, rules, unruled, *, in_german, takes_pins):
    pins = {rule["item_id"]: rule["position"] for rule in rules if rule["action"] == "pin"}
    pins = {item_id.replace("a", "de") if in_german else item_id: position for item_id, position in pins.items()}

    def is_allowed(item):
        filters = (rule for rule in rules if rule["action"] in ("exclude", "require"))
        return all(CONDITIONS[rule["where"]](item) == (rule["action"] == "require") for rule in filters)

    def values(item, column):
        return item["categories"] if column == "categories" else [(item | item["metadata"])[column]]

    assert len(set(ids(items))) == len(items)
    assert all(map(is_allowed, items))
    for cap in (caps := [rule for rule in rules if "most" in rule]):
        counts = Counter(value for item in items for value in values(item, cap["by"]))
        pinned = Counter(value for item in items if item["id"] in pins for value in values(item, cap["by"]))
        assert all(count <= max(cap["most"], pinned[value]) for value, count in counts.items())
    allowed = set(ids(filter(is_allowed, unruled)))
    for item_id in allowed & pins.keys() if takes_pins else ():
        rank = ids(items).index(item_id) + 1
        assert rank == pins[item_id] or (rank < pins[item_id] and pins.keys() >= set(ids(items[rank:])))
    assert caps or allowed <= set(ids(items))


def test_a_rule_for_some_readers_follows_their_columns_and_costs_a_request_no_query(site, service):
    service.set("rules", "no-ads", **NO_ADS, readers="tier IS DISTINCT FROM 'paid'")

    def get_adverts(*users):
        return [any(int(each[1:]) % 5 == 0 for each in service.mine(user, limit=100)) for user in users]

    assert get_adverts("u1", "u2", "u3", "u4", "visitor") == [True, True, False, False, False]
    site("export", "recommendations", exported := site.home.path / "lists.csv")
    adverts = pl.read_csv(exported).filter(pl.col("item_id").str.slice(1).cast(int) % 5 == 0)
    assert set(adverts["user_id"]) == {"u1", "u2"}

    service.set("users", "u1", "PATCH", tier=None)
    service.set("users", "u2", interests=["report"])
    service.set("users", "u3", "PATCH", metadata={"tier": "paid"})
    service.set("users", "ada", tier="paid", nickname="COUNTESS")
    with patch("suggestry.recommend.rules.readers.evaluate", wraps=evaluate) as queries:
        assert get_adverts("u1", "u2", "u3", "ada", "u4", "visitor") == [False, True, True, True, False, False]
    assert queries.call_count == 1

    assert data_about(site.home, "ada")["profile"]["metadata"] == {"tier": "paid", "nickname": "COUNTESS"}
    assert "COUNTESS" not in service.client.get(site("link", "ada").out.strip()).raise_for_status().text
    for user in ("u2", "ada"):
        service.client.delete(f"/v1/users/{user}").raise_for_status()
    assert get_adverts("u2", "ada") == [False, False]
    site("erase", "ada")
    assert not places_with(site, "COUNTESS")


def test_a_rule_holds_for_items_that_are_put_later_however_many(service):
    service.set("rules", "no-ads", **NO_ADS)
    assert len(service.ids("latest", limit=100)) == 32
    service.set("items", "advert", title="Buy now", sponsored="true")
    service.set("items", "a1", "PATCH", sponsored="true")
    service.set("items", "a5", "PATCH", sponsored="false")
    assert {"advert", "a1", "a5"}.intersection(service.ids("latest", limit=100)) == {"a5"}
    service.set("items", "a2", "PATCH", sponsored="true")
    service.post("crawler", [f"junk{number}" for number in range(600)])
    service.post("crawler", [f"more-junk{number}" for number in range(600)])
    assert {"advert", "a1", "a2", "a5"}.intersection(service.ids("latest", limit=100)) == {"a5"}


def test_a_rule_keeps_to_its_period_and_a_condition_follows_the_clock(service):
    start, end = (datetime.fromtimestamp(service.now + wait, UTC).isoformat() for wait in (10, 20))
    last = service.ids("popular", limit=100)[-1]
    service.set("rules", "lead", action="pin", item_id=last, until=end, **{"from": start})
    for is_pinned in (False, True, False):
        assert (service.ids("popular")[0] == last) == is_pinned
        service.now += 10
    recent = "published > now() - INTERVAL 5 DAY"
    assert service.ids("popular", where=recent) == ["a27"]
    service.now += 86_400
    assert service.ids("popular", where=recent) == []


def test_a_pin_shows_nothing_that_is_hidden_excluded_or_read(service):
    service.set("rules", "lead", action="pin", item_id="a5")
    assert service.mine("ada")[0] == "a5"
    assert "a5" not in service.mine("ada", exclude="a5")
    service.post("bo", ["a5"])
    assert "a5" not in service.mine("bo")
    service.set("items", "a5", "PATCH", hidden=True)
    assert "a5" not in service.mine("ada")


def test_a_trace_has_the_rule_and_the_reason_as_served(service):
    *_, lifted, pinned = service.ids("popular", limit=100)
    service.set("rules", "lead", action="pin", item_id=pinned)
    service.set("rules", "lift", action="boost", where=f"item_id = '{lifted}'", factor=1000)
    served = service.get("popular", limit=3)
    found = service.get(f"traces/{served['trace_token']}")["served"]
    assert [(each["item_id"], each["rule"]) for each in found[:2]] == [(pinned, "lead"), (lifted, "lift")]
    assert found[2]["rule"] is None
    assert [each["reason"] for each in found] == [each["reason"]["text"] for each in served["recommendations"]]


def test_an_erasure_takes_the_reasons_that_quote_a_reader(site, service):
    service.set("users", "ada", interests=["TOPIC7"])
    assert any("TOPIC7" in each["reason"] for each in traced(service, "users/ada/recommendations"))
    assert "traces" in places_with(site, "TOPIC7")
    service.client.delete("/v1/users/ada").raise_for_status()
    site("erase", "ada")
    assert "traces" not in places_with(site, "TOPIC7")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (NO_ADS | {"where": "sponsord = 'true'"}, "the nearest is 'sponsored'"),
        (NO_ADS | {"where": "title::INTEGER > 1"}, "Could not convert"),
        (NO_ADS | {"factor": 2}, "factor"),
        (NO_ADS | {"from": "2027-01-02T00:00:00Z", "until": "2027-01-01T00:00:00Z"}, "later than"),
        ({"action": "cap", "by": "category", "most": 2}, "the nearest is 'categories'"),
        (NO_ADS | {"readers": "teir = 'paid'"}, "the nearest is 'tier'"),
        (NO_ADS | {"readers": "email LIKE '%.org'"}, "unknown column 'email'"),
        (NO_ADS | {"readers": "tier > 1"}, "Cannot compare"),
        (NO_ADS | {"client": "*-home"}, "a final *"),
        ({"action": "bury"}, "action"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(busy, rule, cause):
    reply = busy.client.put("/v1/rules/bad", json=rule)
    assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    assert busy.client.get("/v1/rules/bad").status_code == 404


@pytest.mark.parametrize("readers", ["tier::INTEGER > 1", "strptime(tier, '%Y') < now()", "json_contains(tier, '1')"])
def test_a_condition_that_fails_on_a_reader_is_refused_without_their_value(busy, readers):
    reply = busy.client.put("/v1/rules/bad", json=NO_ADS | {"readers": readers})
    assert (reply.status_code, "fails on some reader's values" in reply.json()["detail"]) == (400, True), reply.text
    assert not any(tier in reply.text for tier in ("paid", "trial", "free"))


def test_a_bad_where_is_refused_and_the_routes_are_described(busy):
    assert busy.client.get("/v1/popular", params={"where": "sponsord = 'true'"}).status_code == 400
    assert "put" in busy.client.get("/schema/openapi.json").json()["paths"]["/v1/rules/{rule_id}"]


def test_changes_are_recorded_and_can_be_undone_from_anywhere(site, service):
    site("rules", "set", "lead", "pin", "--item-id", "a7", "--by", "Ada")
    assert service.ids("popular")[0] == "a7"
    for _ in range(2):
        service.set("rules", "lead", action="pin", item_id="a8")
    assert service.ids("popular")[0] == "a8"
    service.client.post("/v1/rules/lead/undo").raise_for_status()
    site("rules", "delete", "lead", "--by", "Bo")
    assert service.get("rules") == {"rules": []}
    site("rules", "undo", "lead", "--by", "Cy")
    assert service.ids("popular")[0] == service.get("rules/lead")["item_id"] == "a7"
    changes = [(each["who"], each.get("item_id")) for each in service.get("rules/lead/history")["changes"]]
    assert changes == [("Cy", "a7"), ("Bo", None), ("key 1", "a7"), ("key 1", "a8"), ("Ada", "a7")]
    assert 'pin item_id="a7"' in site("rules", "list").out
    assert "deleted" in site("rules", "history", "lead").out
    reader = {"Authorization": f"Bearer {site.key('read')}"}
    assert service.client.delete("/v1/rules/lead", headers=reader).status_code == 403


def test_a_change_that_names_an_old_version_is_refused(site, service):
    for item_id in ("a7", "a8"):
        service.set("rules", "lead", action="pin", item_id=item_id)
    for version in (0, 1):
        for method, path in (("PUT", "lead"), ("DELETE", "lead"), ("POST", "lead/undo")):
            body = NO_ADS if method == "PUT" else None
            assert service.client.request(method, f"/v1/rules/{path}?version={version}", json=body).status_code == 409
    for command in ("set lead pin --item-id a9", "delete lead", "undo lead"):
        assert "changed by key 1" in site("rules", *command.split(), "--if-version", "1", status=1).err
    assert service.get("rules/lead")["version"] == 2
    assert service.client.put("/v1/rules/lead?version=2", json=NO_ADS).json()["version"] == 3


def test_an_item_that_is_too_long_for_a_rule_is_left_out_alone(site):
    where = "'X' IN list_transform(string_split(text, ' '), lambda word: upper(text))"
    threads = set()

    def watched(*arguments, **options):
        threads.add(threading.current_thread())
        return evaluate(*arguments, **options)

    with in_process(site) as service, patch("suggestry.recommend.rules.judging.evaluate", watched):
        service.set("rules", "costly", action="exclude", where=where)
        before = set(service.ids("latest", limit=100))
        service.set("items", "long", title="Long", text="word " * 10_000)
        service.set("items", "short", title="Short", text="two words")
        assert set(service.ids("latest", limit=100)) == before | {"short"}
        assert service.client.blocking_portal.call(threading.current_thread) not in threads
    with in_process(site) as restarted:
        assert set(restarted.ids("latest", limit=100)) == before | {"short"}


def test_an_item_that_changes_during_a_request_is_left_out_until_it_is_judged(site):
    site("rules", "set", "no-ads", "exclude", "--where", NO_ADS["where"])

    async def allowed_before_and_after_judging(live, database):
        policy = await (await rulebook_of(live, database)).policy(0)
        for item_id, sponsored in (("a1", "true"), ("a2", "false")):
            live.catalogue.update(item_id, {METADATA_PREFIX + "sponsored": sponsored}, 0)
        numbers = [live.catalogue.number(each) for each in ("a1", "a2", "a3")]
        before = policy.allowed[numbers].tolist()
        await policy.judge_changes()
        return before, policy.allowed[numbers].tolist()

    with closing(Worker(site.home)) as worker:
        worker.refresh()
        found = asyncio.run(allowed_before_and_after_judging(worker.current().live, worker.transactions))
    assert found == ([False, False, True], [False, True, True])


def test_a_request_can_have_rules_of_its_own(site):
    site("rules", "set", "lead", "pin", "--item-id", "a7")
    with closing(Worker(site.home)) as worker:
        worker.refresh()
        for rules, first in (((("lead", Pin("a8")),), "a8"), ((), "a7")):
            found = with_cards(asyncio.run(serve(worker, routes.POPULAR, Query(rules=rules))))
            assert found.recommendations[0].resource.id == first


@pytest.mark.slow
def test_a_rule_survives_a_release_a_rollback_a_restore_and_a_restart(site, tmp_path):
    first = site.live()
    site("backup", tmp_path / "before")
    with in_process(site) as service:
        service.set("rules", "no-ads", **NO_ADS)

        def holds_in(release):
            eventually(lambda: service.get("popular")["release"] == release, 60)
            return len(service.ids("popular", limit=100)) == 32

        site.load("events", "user_id,item_id\nnewcomer,a1\n")
        assert holds_in(site.release())
        site("rollback")
        assert holds_in(first)
    site("restore", tmp_path / "before", "--force")
    site("backup", tmp_path / "after")
    (fresh := Site(tmp_path / "fresh"))("restore", tmp_path / "after")
    for each in (site, fresh):
        with in_process(each) as service:
            assert holds_in(first)
