"""Against a real server, since a test client decodes paths differently."""

import getpass
import json
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from suggestry.models.reasons import explain
from suggestry.models.registry import BUILT_IN
from tests.helpers.site import Site, eventually

ODD_IDS = ["10.1000/a b#1", "x/similar", "100%2F", "007", "é?"]


def sign_in(site, client, scope="read"):
    key = site.key(scope)
    client.headers["Authorization"] = f"Bearer {key}"
    return key


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("api"))
    libraries = {"a/b": ["007"], "all": [*ODD_IDS, "gone"], "shy": ["gone"]}
    site.load("events", "user_id,item_id\n" + "".join(f"{u},{i}\n" for u, items in libraries.items() for i in items))
    rows = "".join(f"{each},Title {each},Ann|Bo,2020,12,\n" for each in ODD_IDS)
    site.load("items", f"item_id,title,authors,published,pages,hidden\n{rows}gone,Retracted,,,,true\n")
    site.configure("[clients.default]\ndithering = 1")
    site.release()
    return site


@pytest.fixture(scope="module")
def api(small):
    with small.server("serve") as client:
        sign_in(small, client, "admin")
        yield client


def test_a_list_has_metadata_ranks_reasons_and_a_token_of_its_own(api, small):
    first, second = (api.get("/v1/users/a%2Fb/recommendations?limit=2").json() for _ in range(2))
    assert (first["release"], first["fallback"]) == (small.live(), False)
    assert len(first["trace_token"]) == 11
    assert first["trace_token"] != second["trace_token"]
    assert [entry["rank"] for entry in first["recommendations"]] == [1, 2]
    entry = first["recommendations"][0]
    assert entry["reason"]["source"] in BUILT_IN
    assert entry["reason"]["text"]
    expected = {"authors": ["Ann", "Bo"], "published": "2020-01-01T00:00:00Z", "metadata": {"pages": "12"}}
    assert entry["resource"].items() >= expected.items()
    assert api.get(entry["resource"]["href"]).json()["title"] == entry["resource"]["title"]


@pytest.mark.parametrize("item_id", ODD_IDS)
def test_any_id_can_be_fetched(api, item_id):
    assert api.get(f"/v1/items/{quote(item_id, safe='')}").json()["id"] == item_id


def test_an_unknown_user_gets_a_labelled_fallback(api):
    found = api.get("/v1/users/stranger/recommendations").json()
    assert found["fallback"] is True
    assert sorted(entry["resource"]["id"] for entry in found["recommendations"]) == sorted(ODD_IDS)
    assert {entry["reason"]["source"] for entry in found["recommendations"]} <= {"popular", "live_popular", "latest"}
    assert explain("new", None) not in {entry["reason"]["text"] for entry in found["recommendations"]}


def test_someone_who_has_read_everything_gets_nothing_again(api):
    assert api.get("/v1/users/all/recommendations").json()["recommendations"] == []


def test_a_hidden_title_is_not_given_as_a_reason(api):
    response = api.get("/v1/users/shy/recommendations")
    assert response.json()["recommendations"]
    assert "Retracted" not in response.text


@pytest.mark.parametrize(
    ("path", "status"),
    [("/v1/items/gone", 404), ("/v1/items/%FF", 404), ("/v2", 404), ("/v1/users/u/recommendations?limit=0", 400)],
)
def test_errors_are_problem_documents(api, path, status):
    response = api.get(path)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code == status


def test_a_wrong_key_is_refused_and_neither_key_is_logged_or_stored(api, small):
    right, wrong = sign_in(small, api, "admin"), "sgy_a-wrong-key"
    assert api.get("/v1/items/007").status_code == 200
    for header in (f"Bearer {wrong}", f"Basic {right}", ""):
        refusal = api.get(f"/v1/items/007?key={right}", headers={"Authorization": header})
        assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")
    with closing(sqlite3.connect(small.path / "state.db")) as db:
        written = (small.folder / "serve.log").read_text() + "".join(db.iterdump())
    assert any(
        "Serving release" in json.loads(line)["event"] for line in (small.folder / "serve.log").read_text().splitlines()
    )
    assert right not in written
    assert wrong not in written


def test_a_key_does_only_what_its_scope_allows_until_it_is_revoked(api, small):
    headers = {"Authorization": f"Bearer {small.key('write')}"}
    assert api.get("/v1/traces/x", headers=headers).status_code == 403
    assert api.post("/v1/events", json=[], headers={"Authorization": f"Bearer {small.key('read')}"}).status_code == 403
    assert api.post("/v1/events", json=[], headers=headers).status_code == 200
    small("keys", "revoke", small("keys", "list", "--json").json["keys"][-2]["id"])
    eventually(lambda: api.get("/v1/popular", headers=headers).status_code == 401, seconds=2)
    assert "revoked" in small("keys", "list").out


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"item_id": "x"}, "`user_id` is empty, and there is no `visitor_id` - at `$[1]`"),
        ({"user_id": "u", "item_id": "x", "event_type": "dismiss"}, "'event_type' is no column - at `$[1]`"),
        ({"user_id": " ", "item_id": "x"}, "`user_id` is empty, and there is no `visitor_id` - at `$[1]`"),
        ({"user_id": "u", "event": "view"}, "needs an `item_id` - at `$[1]`"),
        ({"user_id": "u", "item_id": "x", "timestamp": "soon"}, "`timestamp` is not ISO 8601"),
        ({"user_id": "u", "item_id": "x", "timestamp": "2999-01-01"}, "more than a day in the future - at `$[1]`"),
        ({"user_id": "u", "item_id": "x", "rating": "nan"}, "$[1]"),
    ],
)
def test_a_bad_row_is_named_and_none_of_its_post_is_kept(api, row, message):
    refusal = api.post("/v1/events", json=[{"user_id": "u", "item_id": "never-kept"}, row])
    assert refusal.status_code == 400
    assert message in refusal.json()["detail"]
    assert api.get("/v1/items/never-kept").status_code == 404


def test_limits_are_stated_in_their_refusals(api):
    assert "1,000 events" in api.post("/v1/events", json=[{"user_id": "u", "item_id": "x"}] * 1001).json()["detail"]
    assert "2,000,000 bytes" in api.put("/v1/items/big", json={"text": "x" * 2_000_001}).json()["detail"]
    assert "<= 100" in api.get("/v1/popular?limit=101").json()["detail"]
    assert "next_cursor" in api.get("/v1/popular?cursor=abc").json()["detail"]
    assert "neither true nor false" in api.patch("/v1/items/007", json={"hidden": "maybe"}).json()["detail"]
    assert "is not a time" in api.put("/v1/items/old", json={"published": "0000"}).json()["detail"]
    assert "no 'intrests'" in api.put("/v1/users/u", json={"intrests": []}).json()["detail"]


def test_put_sets_an_item_and_patch_some_of_it(api):
    path = "/v1/items/10.1%2Fnew"
    api.put(path, json={"title": "New", "tags": "a|b", "published": 2999, "pages": 7}).raise_for_status()
    api.patch(path, json={"url": "/new", "metadata": {"hidden": "yes"}}).raise_for_status()
    found = api.get(path).json()
    assert (
        found.items()
        >= {"title": "New", "tags": ["a", "b"], "url": "/new", "metadata": {"pages": "7", "hidden": "yes"}}.items()
    )
    api.put(path, json=found).raise_for_status()
    assert api.get(path).json() == found
    api.put(path, json={"title": "Newer", "published": 2999}).raise_for_status()
    assert api.get(path).json()["tags"] == []


def test_a_token_leads_to_what_was_served_and_to_where_the_release_came_from(api, small):
    served = api.get("/v1/users/a%2Fb/recommendations?limit=2&client=app&device=phone").json()
    trace = api.get(f"/v1/traces/{served['trace_token']}").json()
    assert (trace["user_id"], trace["client"], trace["device"]) == ("a/b", "app", "phone")
    assert trace["served"] == [
        {"rank": each["rank"], "item_id": each["resource"]["id"], "source": each["reason"]["source"]}
        | {"reason": each["reason"]["text"], "rule": None}
        for each in served["recommendations"]
    ]
    release = trace["release"]
    assert (release["id"], release["approved_by"]) == (small.live(), getpass.getuser())
    assert {"name": "finite_scores", "passed": True}.items() <= next(
        c for c in release["checks"] if c["name"] == "finite_scores"
    ).items()
    assert set(release["inputs"]) >= {"filtered_events[undated]", "filtered_items"}
    assert len(release["dagster_run"]) == 36
    assert api.get("/v1/traces/AAAAAAAAAAA").status_code == api.get("/v1/traces/!").status_code == 404


def test_metrics(api):
    for user in ("all", "stranger", "a%2Fb"):
        api.get(f"/v1/users/{user}/recommendations")
    samples = [
        sample for family in text_string_to_metric_families(api.get("/metrics").text) for sample in family.samples
    ]
    assert {each.labels["outcome"] for each in samples if each.name == "suggestry_lists_total"} == {
        "ok",
        "fallback",
        "empty",
    }
    assert any(each.labels.get("route") == "/v1/users/{user_id}/recommendations" for each in samples)
    ages = {each.name: each.value for each in samples if each.name.endswith(("age_seconds", "lag_seconds"))}
    assert ages["suggestry_release_age_seconds"] > ages["suggestry_event_lag_seconds"] == 0


def test_the_schema_lists_the_routes(api):
    assert "/v1/users/{user_id}/recommendations" in api.get("/schema/openapi.json").json()["paths"]
    assert api.get("/schema").is_success


def test_with_no_release_the_service_is_healthy_but_not_ready(site):
    with site.server("serve") as client:
        sign_in(site, client)
        assert client.get("/ready").status_code == client.get("/v1/users/u/recommendations").status_code == 503
