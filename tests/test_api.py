"""Against a real server, since a test client decodes paths differently."""

import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.site import Site, eventually

ODD_IDS = ["10.1000/a b#1", "x/similar", "100%2F", "007", "é?"]


def sign_in(site, client, scope="read"):
    key = site("keys", "create", "--scope", scope).out.removesuffix("\n")
    client.headers["Authorization"] = f"Bearer {key}"
    return key


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("api"))
    libraries = {"a/b": ["007"], "all": [*ODD_IDS, "gone"], "shy": ["gone"]}
    site.load("events", "user_id,item_id\n" + "".join(f"{u},{i}\n" for u, items in libraries.items() for i in items))
    rows = "".join(f"{each},Title {each},Ann|Bo,2020,12,\n" for each in ODD_IDS)
    site.load("items", f"item_id,title,authors,published,pages,hidden\n{rows}gone,Retracted,,,,true\n")
    site.release()
    return site


@pytest.fixture(scope="module")
def api(small):
    with small.server("serve") as client:
        sign_in(small, client)
        yield client


def test_a_list_has_metadata_ranks_reasons_and_a_token_of_its_own(api, small):
    first, second = (api.get("/v1/users/a%2Fb/recommendations?limit=2").json() for _ in range(2))
    assert (first["release"], first["fallback"]) == (small.live(), False)
    assert len(first["trace_token"]) == 11
    assert first["trace_token"] != second["trace_token"]
    assert [entry["rank"] for entry in first["recommendations"]] == [1, 2]
    entry = first["recommendations"][0]
    assert entry["reason"] == {"source": "user_cf", "text": "Readers of “Title 007” also read this"}
    expected = {"authors": ["Ann", "Bo"], "published": "2020-01-01T00:00:00Z", "metadata": {"pages": "12"}}
    assert entry["resource"].items() >= expected.items()
    assert api.get(entry["resource"]["href"]).json()["title"] == entry["resource"]["title"]


@pytest.mark.parametrize("item_id", ODD_IDS)
def test_any_id_can_be_fetched(api, item_id):
    assert api.get(f"/v1/items/{quote(item_id, safe='')}").json()["id"] == item_id


def test_an_unknown_user_gets_a_labelled_fallback(api):
    found = api.get("/v1/users/stranger/recommendations").json()
    assert found["fallback"] is True
    assert [entry["reason"]["source"] for entry in found["recommendations"]] == ["popular"] * len(ODD_IDS)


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
    assert "Serving release" in written
    assert right not in written
    assert wrong not in written


def test_the_schema_lists_the_routes(api):
    assert "/v1/users/{user_id}/recommendations" in api.get("/schema/openapi.json").json()["paths"]
    assert api.get("/schema").is_success


def test_with_no_release_the_service_is_healthy_but_not_ready(site):
    with site.server("serve") as client:
        sign_in(site, client)
        assert client.get("/ready").status_code == client.get("/v1/users/u/recommendations").status_code == 503


def test_workers_pick_up_a_publish_and_a_rollback(waiting):
    def all_serve(release):
        replies = [client.get("/v1/users/newcomer/recommendations", headers={"Connection": "close"}) for _ in range(10)]
        return {reply.json()["release"] for reply in replies} == {release}

    with waiting.server("serve", "--workers", 2) as client:
        sign_in(waiting, client)
        assert all_serve(waiting.first)
        waiting("approve", waiting.second)
        eventually(lambda: all_serve(waiting.second), seconds=2)
        waiting("rollback")
        eventually(lambda: all_serve(waiting.first), seconds=2)
