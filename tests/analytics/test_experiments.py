"""Experiments, through the service and the commands."""

import threading
from collections import Counter
from urllib.parse import quote

import pytest
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from suggestry.analytics.experiments.scoreboard import Scoreboard
from suggestry.core.times import DAY
from tests.helpers.service import in_process
from tests.helpers.site import eventually

BASELINE = {"control": {"share": 0.5, "baseline": "most_read"}, "personal": {"share": 0.5}}
ORIGIN = "https://news.example"
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


@pytest.fixture(scope="module")
def running(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("experiments"))
    with in_process(site) as service:
        service.site, service.client.app = site, ProxyHeadersMiddleware(service.client.app, "testclient")
        yield service


@pytest.fixture
def service(running):
    yield running
    for each in running.get("experiments")["experiments"]:
        running.client.post(f"/v1/experiments/{each['id']}/undo").raise_for_status()
        running.client.delete(f"/v1/experiments/{each['id']}").raise_for_status()


def start(service, variants=BASELINE, name="test", client="home"):
    return service.client.put(f"/v1/experiments/{name}", json={"client": client, "variants": variants})


def home(service, user, **query):
    return service.get(f"users/{user}/recommendations", client="home", **query)


def ids(answer):
    return [each["resource"]["id"] for each in answer["recommendations"]]


def reader_in(service, variant):
    return next(user for n in range(50) if home(service, user := f"reader-{n:04}")["variant"] == variant)


def visit(service, users, clicks_in=(), **columns):
    """Each asks for a list, and those in some variants click its first item. Gives the number in each variant."""
    answers = {user: home(service, user, limit=5) for user in users}
    events = [
        {"user_id": user, "item_id": ids(each)[0], "event": "click", "trace_token": each["trace_token"]} | columns
        for user, each in answers.items()
        if each["variant"] in clicks_in
    ]
    service.client.post("/v1/events", json=events).raise_for_status()
    return Counter(each["variant"] for each in answers.values())


def counts(service, column, name="test"):
    return {variant: each[column] for variant, each in service.get(f"experiments/{name}")["variants"].items()}


def test_a_better_variant_wins_and_the_result_outlasts_a_stop(service):
    assert start(service).json()["winner"] is None
    readers = visit(service, [f"w{n}" for n in range(90)], clicks_in=["personal"])
    assert service.client.post("/v1/experiments/test/stop").json()["stopped_by"].startswith("key")
    assert "variant" not in home(service, "w0")
    result = service.get("experiments/test")
    personal = result["variants"]["personal"]
    assert (result["winner"], result["warnings"], counts(service, "readers")) == ("personal", [], readers)
    assert (personal["click_rate"], personal["save_rate"], personal["lift"]["high"]) == (0.2, 0, None)
    assert personal["lift"]["low"] > 0
    assert "The winner is personal" in service.site("experiments", "show", "test").out


def adopt(service, variant, name="test"):
    return service.client.post(f"/v1/experiments/{name}/adopt", json={"variant": variant})


def sources(answer):
    return {each["reason"]["source"] for each in answer["recommendations"]}


def test_a_winner_that_is_adopted_goes_to_everyone_until_that_is_undone(released):
    with in_process(released) as service:
        start(service)
        visit(service, [f"a{n}" for n in range(90)], clicks_in=["control"])
        reader = reader_in(service, "personal")
        service.client.post("/v1/experiments/test/stop")
        assert "do not get the winner, control" in service.get("experiments/test")["warnings"][0]
        assert adopt(service, "contorl").status_code == 400
        assert adopt(service, "control").json() == adopt(service, "control").json()
        assert ("baseline" in sources(answer := home(service, reader)), "variant" in answer) == (True, False)
        assert "baseline" not in sources(service.get(f"users/{reader}/recommendations"))
        assert service.client.delete("/v1/experiments/test").status_code == 409
        released("experiments", "undo", "test")
        assert "baseline" not in sources(home(service, reader))
        released("experiments", "adopt", "test", "control")
        assert "baseline" in sources(home(service, reader))
        adopt(service, "personal").raise_for_status()
        assert service.client.post("/v1/experiments/test/undo?variant=control").status_code == 409
        assert "gets control again" in released("experiments", "undo", "test").out
        assert "baseline" in sources(home(service, reader))


def test_later_experiments_build_on_an_adopted_variant(service):
    first, second = service.ids("latest", limit=30)[-2:]

    def pinning(item_id, position):
        pin = {"action": "pin", "item_id": item_id, "position": position}
        return {"plain": {"share": 0.5}, "pinned": {"share": 0.5, "rules": [pin]}}

    start(service, pinning(first, 1))
    assert adopt(service, "pinned").json()["stopped"]
    start(service, pinning(second, 2), name="next")
    assert {ids(home(service, f"new-{n}"))[0] for n in range(8)} == {first}
    assert adopt(service, "plain").status_code == service.client.post("/v1/experiments/test/undo").status_code == 409
    adopt(service, "pinned", "next")
    assert service.ids("latest", client="home")[:2] == [first, second]
    service.client.post("/v1/experiments/next/undo")
    assert {first, second} & set(service.ids("latest", client="home")) == {first}


def test_only_the_clients_lists_of_items_for_a_known_reader_take_part(service):
    start(service)
    assert "variant" not in service.get("users/reader-0001/recommendations")
    assert "variant" not in service.get("users/reader-0001/who-to-follow", client="home")
    assert "variant" not in service.get("popular", client="home")
    assert sum(counts(service, "readers").values()) == 0
    answer = service.get("popular", client="home", user_id="reader-0001")
    assert service.get(f"traces/{answer['trace_token']}")["variant"] == answer["variant"]


def test_a_reader_keeps_their_variant_through_a_sign_in_and_on_another_worker(service):
    start(service, {name: {"share": 0.25} for name in "abcd"})
    before = [home(service, f"device-{n}")["variant"] for n in range(12)]
    for n in range(12):
        service.client.put(f"/v1/users/account-{n}/visitors/device-{n}").raise_for_status()
    with in_process(service.site) as other:
        assert [home(other, f"account-{n}")["variant"] for n in range(12)] == before
    assert len(set(before)) > 1
    assert (sum(counts(service, "readers").values()), sum(counts(service, "lists").values())) == (12, 24)


@pytest.mark.parametrize("has_read", [False, True])
def test_a_reader_whose_variant_changes_at_a_sign_in_counts_once_in_their_first(service, has_read):
    start(service)
    members, items = [f"member-{has_read}-{n}" for n in range(12)], service.ids("latest", limit=100)[-12:]
    first, variants = visit(service, members), {each: set() for each in members}
    for member, item in zip(members, items, strict=True):
        if has_read:
            service.post(member, [item])
        variants[member] |= {home(service, each)["variant"] for each in (member, f"phone-of-{member}")}
        service.client.put(f"/v1/users/{member}/visitors/phone-of-{member}").raise_for_status()
    visit(service, members)
    assert any(len(each) == 2 for each in variants.values())
    assert counts(service, "readers") == first
    assert counts(service, "lists") == {variant: 4 * readers for variant, readers in first.items()}


BOOST = {"action": "boost", "where": "language = 'en'", "factor": 2}


@pytest.mark.parametrize(
    ("difference", "counted"),
    [
        ({"baseline": "most_read"}, {"recommendations", "similar"}),
        ({"settings": {"dithering": 3}}, {"recommendations"}),
        ({"rules": [BOOST]}, {"recommendations", "similar", "popular"}),
        ({"rules": {"saved": BOOST}}, {"recommendations", "similar", "popular", "latest"}),
        (
            {"rules": [{"action": "cap", "by": "source", "most": 1}]},
            {"recommendations", "similar", "popular", "latest"},
        ),
    ],
)
def test_only_the_routes_on_which_the_variants_can_differ_count_and_for_every_variant(service, difference, counted):
    start(service, {"a": {"share": 0.5}, "b": {"share": 0.5} | difference})
    readers, (item,) = [reader_in(service, each) for each in "ab"], service.ids("latest", limit=1)
    for path in ("users/{}/recommendations", f"items/{quote(item, safe='')}/similar", "popular", "latest"):
        before = counts(service, "lists")
        for reader in readers:
            service.get(path.format(reader), client="home", **({} if "{}" in path else {"user_id": reader}))
        more = path.rpartition("/")[2] in counted
        assert counts(service, "lists") == {variant: lists + more for variant, lists in before.items()}


def test_the_baseline_follows_live_reading_within_the_filters_and_rules(service):
    start(service)
    reader = reader_in(service, "control")
    first, second = ids(home(service, reader, limit=60))[-2:]
    for n in range(150):
        service.post(f"crowd-{n}", [first, second][: 1 + (n < 120)])
    assert ids(home(service, reader))[:2] == [first, second]
    assert {each["reason"]["source"] for each in home(service, reader)["recommendations"]} == {"baseline"}
    assert ids(home(service, reader, exclude=first))[0] == second
    service.set("rules", "not-first", client="home", action="exclude", where=f"item_id = '{first}'")
    assert ids(home(service, reader))[0] == second
    service.client.delete("/v1/rules/not-first")
    service.post(reader, [first])
    assert ids(page := home(service, reader))[0] == second
    assert not set(ids(page)) & set(ids(home(service, reader, cursor=page["next_cursor"])))
    assert service.client.get("/v1/items/none/similar", params={"client": "home", "user_id": reader}).status_code == 404


def test_a_variant_has_its_own_rules_and_settings(service):
    (item,) = service.ids("latest", limit=1)
    pinned = {"share": 0.5, "rules": [{"action": "pin", "item_id": item, "position": 2}]}
    usual = {n: ids(home(service, f"new-{n}")) for n in range(10)}
    start(service, {"pinned": pinned, "shuffled": {"share": 0.5, "settings": {"dithering": 1000}}})
    answers = {n: home(service, f"new-{n}") for n in usual}
    assert {each["variant"] for each in answers.values()} == {"pinned", "shuffled"}
    for n, answer in answers.items():
        second = answer["recommendations"][1]
        assert (second["reason"]["source"] == "pin") == (answer["variant"] == "pinned")
        assert ids(answer) != usual[n]


def test_a_broken_split_is_reported_and_names_no_winner(service):
    start(service)
    users = [f"b{n}" for n in range(200)]
    lost = [user for user in users if home(service, user, limit=1)["variant"] == "control"][35:]
    visit(service, sorted(set(users) - set(lost)), clicks_in=["personal"])
    for user in lost:
        service.client.delete(f"/v1/users/{user}").raise_for_status()
    result = service.get("experiments/test")
    assert result["variants"]["control"]["readers"] == 35
    assert result["variants"]["personal"]["lift"]["low"] > 0
    assert (result["winner"], result["broken_split"]) == (None, True)
    assert "should have 50.0%" in result["warnings"][0]


def test_a_click_counts_once_and_only_on_an_item_of_its_list(service):
    start(service)
    answer = home(service, "twice")
    for item, second in ((ids(answer)[0], 1), (ids(answer)[0], 2), ("another", 3)):
        service.post("twice", [item], "click", trace_token=answer["trace_token"], timestamp=service.now + second)
    service.site.load(
        "events", f"user_id,item_id,event,trace_token\ntwice,{ids(answer)[1]},save,{answer['trace_token']}\n"
    )
    assert (counts(service, "clicks")[answer["variant"]], counts(service, "saves")[answer["variant"]]) == (1, 1)


def test_the_widget_takes_part_but_one_address_counts_as_three_visitors_at_most(service):
    start(service)
    key = service.site("keys", "create", "--scope", "browser", "--origin", ORIGIN).out.strip()

    def ask(address, **body):
        headers = {"Authorization": f"Bearer {key}", "Origin": ORIGIN, "User-Agent": AGENT, "X-Forwarded-For": address}
        lists = [{"list": "for-you", "client": "home"}]
        return service.client.post("/v1/lists", json={"lists": lists} | body, headers=headers).json()

    assert "variant" not in ask("203.0.113.1")["lists"][0]
    crowd = [ask("203.0.113.1", consent=True) for _ in range(12)]
    assert {each["lists"][0]["variant"] for each in crowd} <= {"control", "personal"}
    service.now += 2 * DAY
    ask("203.0.113.1", consent=True)
    again = ask("203.0.113.1", consent=True, visitor_token=crowd[0]["visitor_token"])
    assert again["lists"][0]["variant"] == crowd[0]["lists"][0]["variant"]
    ask("203.0.113.2", consent=True)
    assert (sum(counts(service, "readers").values()), sum(counts(service, "lists").values())) == (4, 5)


def test_a_counted_visitors_click_counts_whatever_their_neighbours_have_read(service):
    start(service)
    key = service.site("keys", "create", "--scope", "browser", "--origin", ORIGIN).out.strip()
    headers = {"Authorization": f"Bearer {key}", "Origin": ORIGIN, "User-Agent": AGENT, "X-Forwarded-For": "192.0.2.7"}

    def post(path, **body):
        return service.client.post(f"/v1/{path}", json=body, headers=headers).raise_for_status().json()

    def accepted(event, token):
        return post("feedback", events=[{"event": event, "token": token}])["accepted"]

    wanted = [{"list": "for-you", "client": "home", "limit": 1}]
    firsts = [post("lists", lists=wanted, consent=True)["lists"][0]["recommendations"][0] for _ in range(4)]
    for item in {each["resource"]["id"] for each in firsts}:
        for _ in range(3):
            assert accepted("view", post("lists", lists=[], item_id=item, consent=True)["view_token"])
    assert [accepted("click", each["token"]) for each in firsts] == [1, 1, 1, 1]
    assert counts(service, "clicks") == counts(service, "readers")
    assert sum(counts(service, "clicks").values()) == 3


def test_a_worker_serves_while_it_makes_results_final(service, monkeypatch):
    served, waits = threading.Event(), []
    monkeypatch.setattr(Scoreboard, "keep_final_results", lambda *_: waits.append(served.wait(20)))
    with in_process(service.site) as other:
        assert ids(home(other, "early"))
        served.set()
        eventually(lambda: waits, seconds=20)
    assert all(waits)


def test_a_running_experiment_can_be_neither_changed_nor_overlapped(service):
    start(service)
    visit(service, ["c1", "c2"])
    assert sum(each["readers"] for each in start(service).json()["variants"].values()) == 2
    changed = {"control": {"share": 0.1}, "personal": {"share": 0.9}}
    assert (start(service, changed).status_code, start(service, name="other").status_code) == (409, 409)
    assert start(service, name="other", client="app").status_code == 200
    service.client.post("/v1/experiments/test/stop")
    assert start(service).status_code == 409
    assert start(service, name="next").status_code == 200
    assert counts(service, "readers", "next") == {"control": 0, "personal": 0}
    assert [each["id"] for each in service.get("experiments")["experiments"]] == ["next", "other", "test"]


@pytest.mark.parametrize(
    ("variant", "cause"),
    [
        ({"share": 0.2}, "add up to 0.7"),
        ({"baseline": "popular"}, "baseline"),
        ({"setings": {}}, "setings"),
        ({"settings": {"dither": 2}}, "the nearest is 'dithering'"),
        ({"settings": {"dithering": 0}}, "settings.dithering"),
        ({"settings": {"stream": "taste"}}, "unknown query 'taste'"),
        ({"rules": [{"action": "exclude", "where": "nothing = 1"}]}, "nothing"),
        ({"rules": [{"action": "pin", "item_id": "1", "client": "app"}]}, "'app'"),
    ],
)
def test_a_bad_variant_is_refused_with_its_cause(service, variant, cause):
    refusal = start(service, {"a": {"share": 0.5}, "b": {"share": 0.5} | variant})
    assert (refusal.status_code, service.client.get("/v1/experiments/test").status_code) == (400, 404)
    assert cause in refusal.json()["detail"]


def test_only_an_admin_may_start_or_read_one(service):
    key = {"Authorization": f"Bearer {service.site.key('write')}"}
    assert {service.client.request(each, "/v1/experiments/a", headers=key).status_code for each in ("GET", "PUT")} == {
        403
    }


def test_the_commands_start_and_stop_one_for_a_running_service(service):
    service.site("experiments", "start", "by-hand", "--client", "home", "--by", "ops")
    assert home(service, "someone")["variant"] in BASELINE
    assert "not JSON" in service.site("experiments", "start", "bad", "--variants", "{", status=1).err
    service.site("experiments", "stop", "by-hand")
    assert "variant" not in home(service, "someone")
    (listed,) = service.site("experiments", "list", "--json").json["experiments"]
    assert (listed["started_by"], bool(listed["stopped"])) == ("ops", True)


@pytest.mark.parametrize(("goal", "count"), [("finish", "finishes"), ("convert", "conversions"), ("return", "returns")])
def test_the_goal_decides_the_winner_and_not_the_clicks(service, goal, count):
    service.site("experiments", "start", "test", "--client", "home", "--goal", goal)
    answers = {f"{goal}-{n}": home(service, f"{goal}-{n}", limit=5) for n in range(90)}
    loyal = [user for user, each in answers.items() if each["variant"] == "control"]
    clicks = [
        {"user_id": user, "item_id": item, "event": "click", "trace_token": each["trace_token"]}
        for user, each in answers.items()
        for item in ids(each)[: 1 if user in loyal else 3]
    ]
    service.client.post("/v1/events", json=clicks).raise_for_status()
    service.now += 13 * 3600
    if goal == "return":
        for user in loyal:
            service.get("popular", user_id=user, client="article")
    else:
        goals = [
            {"user_id": f"account-{user}", "visitor_id": user, "event": goal, "item_id": ids(answers[user])[0]}
            for user in loyal
        ]
        service.client.post("/v1/events", json=goals).raise_for_status()
    result = service.get("experiments/test")
    assert (result["goal"], result["winner"]) == (goal, "control")
    assert counts(service, count) == {"control": len(loyal), "personal": 0}
    assert result["variants"]["personal"]["lift"]["high"] < 0
    assert f"Lift in {count}" in service.site("experiments", "show", "test").out
    assert "`goal`" in service.site("experiments", "start", "bad", "--goal", "fame", status=1).err


def test_the_result_is_kept_before_its_traces_expire(released):
    with in_process(released) as service:
        start(service)
        token, readers = home(service, "e0")["trace_token"], visit(service, ["e0", "e1", "e2"], clicks_in=BASELINE)
        assert counts(service, "clicks") == {"control": 0, "personal": 0} | readers
        service.now += 31 * DAY
        eventually(lambda: service.client.get(f"/v1/traces/{token}").status_code == 404, seconds=20)
        assert home(service, "later")["variant"]
        assert counts(service, "readers") == counts(service, "clicks") == {"control": 0, "personal": 0} | readers
        assert "Counting ended" in service.get("experiments/test")["warnings"][0]
