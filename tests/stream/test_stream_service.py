"""Queries that follow a home: checkpoints, erasure, lists, the dashboard and the asset."""

import threading
import time
from unittest.mock import patch

import dagster as dg
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import select

from definitions import everything
from suggestry.bundle.settings import OnlineSettings
from suggestry.delivery.portal.links import Links
from suggestry.delivery.streams import running_streams
from suggestry.pipeline.lifecycle import begin_build
from suggestry.privacy.requests import request_erasure
from suggestry.storage.artifacts.records import load_records
from suggestry.storage.eventlog.entries import Event
from suggestry.storage.eventlog.log import append, end_of_log
from suggestry.storage.schema import checkpoints, log
from suggestry.storage.site import note_rewrite
from suggestry.stream.curves import STREAM_ERRORS
from suggestry.stream.following import Follower
from suggestry.stream.state import SavedState
from tests.helpers.browser import browser_page
from tests.helpers.queries import DAY, events_of, plan_of, planted, replayed, standard, table, through_sql
from tests.helpers.service import in_process
from tests.helpers.site import eventually

QUERIES = '[streams.queries]\ntaste = "query.toml"\n'
PLAIN = "dithering = 1\nvary_visits = false\n"
CLIENTS = (
    f'[clients.plain]\n{PLAIN}[clients.served]\nstream = "taste"\n{PLAIN}'
    f'[clients.reranked]\nrerank_by = "taste"\nrerank_weight = 1\n{PLAIN}'
)
USER, EVENTS = "reader-0001", planted(900)


def post(home, events):
    rows = events.select("user_id", "item_id", "event", pl.col("timestamp").dt.epoch("us"), "rating").rows()
    with home.state.write() as db:
        append(db, [Event(*row) for row in rows])


def erase(home, user_id):
    with home.state.write() as db:
        request_erasure(db, user_id)


def saved(home):
    with home.state.read() as db:
        return db.execute(select(checkpoints)).all()


def following(site, query=None):
    with (run := Follower(site.home, plan_of(site.folder, query or standard(days=40)), {}, "taste")):
        run.catch_up()
        run.checkpoint()()
    return run


def assert_same_model(run, other):
    assert_frame_equal(run.model.memory.frame(), other.model.memory.frame(), check_exact=True)
    assert_frame_equal(run.ask("3"), other.ask("3"), check_exact=True)


def test_a_query_starts_from_the_lake_and_carries_on_in_the_log_and_from_its_checkpoint(site, storage):
    site.configure(storage())
    site.load("events", EVENTS[:30])
    post(site.home, EVENTS[30:60])
    begin_build(site.home)
    post(site.home, EVENTS[60:600])
    with site.home.state.write() as db:
        db.execute(log.delete().where(log.c.id <= 30))
    assert following(site).summary()["events"] == 600
    post(site.home, EVENTS[600:])
    with site.home.state.write() as db:
        db.execute(log.delete().where(log.c.id <= saved(site.home)[0].log_offset))
    restarted, (unbroken, _) = following(site), replayed(site.folder, standard(days=40), EVENTS)
    assert_same_model(restarted, unbroken)
    assert restarted.summary() == unbroken.summary()
    assert_frame_equal(restarted.curves()["error"], unbroken.curves()["error"], check_exact=True)


def test_a_checkpoint_is_not_used_for_another_query_other_files_or_another_format(site):
    post(site.home, EVENTS[20:])
    following(site)
    assert len(following(site, standard()).model.memory) == 880
    site.load("events", EVENTS[:20])
    assert len(following(site, standard()).model.memory) == 900
    with patch("suggestry.stream.state.FORMAT", 2):
        assert SavedState.decode(saved(site.home)[0].state) is None
        assert len(following(site, standard()).model.memory) == 900


def test_an_erased_user_leaves_the_model_and_no_checkpoint_brings_them_back(site, storage):
    site.configure(storage())
    site.load("events", EVENTS[:30])
    post(home := site.home, EVENTS[30:])
    without, _ = replayed(site.folder, standard(), EVENTS.filter(pl.col("user_id") != "20"))
    assert "20" in EVENTS["user_id"][:30]
    with Follower(home, plan_of(site.folder, standard()), {}, "taste") as run:
        run.catch_up()
        save_stale = run.checkpoint()
        erase(home, "20")
        assert not save_stale()
        assert [row.state for row in saved(home)] == [b""]
        post(home, EVENTS.filter(user_id="20")[-1:])
        run.catch_up()
        assert_same_model(run, without)
        assert run.checkpoint()()
    assert "20" not in SavedState.decode(saved(home)[0].state).ratings["model"]["user_id"]
    with home.state.write() as db:
        db.execute(checkpoints.delete())
    assert_same_model(following(site, standard()), without)


def test_a_query_whose_sql_changes_ids_starts_afresh_after_an_erasure(site):
    query = through_sql("SELECT * REPLACE ('reader ' || user_id AS user_id) FROM input")
    post(home := site.home, EVENTS)
    with Follower(home, plan_of(site.folder, query), {}, "taste") as run:
        run.catch_up()
        assert run.checkpoint()()
        erase(home, "20")
        run.catch_up()
        assert run.is_outdated()
        assert not run.checkpoint()()
    assert [following(site, query).model.knows(f"reader {each}") for each in (20, 21)] == [False, True]


def test_a_query_starts_afresh_and_saves_nothing_once_the_past_is_rewritten(site):
    post(home := site.home, EVENTS[:20])
    with Follower(home, plan_of(site.folder, standard()), {}, "taste") as run:
        run.catch_up()
        save = run.checkpoint()
        assert not run.is_outdated()
        with home.state.write() as db:
            note_rewrite(db)
        assert run.is_outdated()
        assert not save()


def test_an_event_from_a_fast_clock_does_not_empty_a_window_from_the_lake(site):
    today = time.time() / DAY
    post(site.home, events_of(list("abc"), list("xyz"), [1, 2, 3], [today - 0.01, today - 0.01, today + 0.9]))
    begin_build(site.home)
    assert len(following(site, standard(days=0.1)).model.memory) == 3


def test_a_query_starts_although_its_sql_suits_only_real_ids(site):
    query = standard().replace('input = "requests"', 'input = "numbered"')
    plan_of(
        site.home.folder(), query + table("numbered", "sql", "requests", 'sql = "FROM input WHERE user_id::INT > 0"')
    )
    site.configure(QUERIES)
    post(site.home, EVENTS[:20])
    with running_streams(site.home) as streams:
        eventually(lambda: streams["taste"].problem or any(row.state for row in saved(site.home)), seconds=120)
        assert streams["taste"].problem is None


def test_the_asset_records_the_curve_and_no_user(site):
    plan_of(site.home.folder(), standard())
    site.configure(QUERIES)
    post(home := site.home, EVENTS)
    job = everything(home).resolve_job_def("replay_streams")
    with dg.DagsterInstance.ephemeral() as instance:
        shown = job.execute_in_process(instance=instance).asset_materializations_for_node("stream_errors")
    with home.state.read() as db:
        curve = home.lake.read(load_records(db)[STREAM_ERRORS].result.main)
    run, _ = replayed(site.folder, standard(), EVENTS)
    assert_frame_equal(curve.filter(query="taste", test="error").drop("query", "test"), run.curves()["error"])
    assert shown[0].metadata["taste rmse"].value == run.summary()["rmse"]


@pytest.fixture
def configured(released):
    plan_of(released.path, standard(events="implied = { view = 3, save = 4 }"))
    released.configure(QUERIES + CLIENTS)
    return released


@pytest.fixture
def live(configured, monkeypatch):
    """As if the clients' settings had been released, which would take a build."""
    clients = configured.home.settings.clients
    monkeypatch.setattr(OnlineSettings, "client", lambda _, name: clients[name or "plain"])
    return configured


def progress(client):
    return client.get("/v1/streams").json()[0]


def wait_until(client, status="running"):
    eventually(lambda: progress(client)["status"] == status, seconds=120)


def praise(service, item, fans=40, rating=5):
    service.set("items", item, "PATCH", url="/new")
    for fan in range(fans):
        service.post(f"fan-{fan}", [item], "rate", rating=rating)


def test_a_client_is_served_from_the_query_through_the_filters(live):
    with in_process(live) as service:
        wait_until(service.client)
        praise(service, "brand-new")
        found = service.get(f"users/{USER}/recommendations", client="served")
        first, second, third = [each["resource"]["id"] for each in found["recommendations"][:3]]
        assert (first, found["fallback"], found["recommendations"][0]["reason"]["source"]) == (
            "brand-new",
            False,
            "stream",
        )
        plain = service.get(f"users/{USER}/recommendations", client="plain")["recommendations"]
        assert "stream" not in {each["reason"]["source"] for each in plain}
        service.set("items", first, "PATCH", hidden=True)
        service.post(USER, [second], "dismiss")
        assert service.mine(USER, client="served")[0] == third
        for token in "abc":
            service.post(USER, [third], "displayed", trace_token=token)
        assert service.mine(USER, client="served")[0] != third
        stranger = service.get("users/stranger/recommendations", client="served")
        assert (stranger["fallback"], len(stranger["recommendations"])) == (True, 10)
    with live.home.state.read() as db:
        assert saved(live.home)[0].log_offset == end_of_log(db)

    live.configure("")
    with in_process(live) as service:
        assert service.get(f"users/{USER}/recommendations", client="served")["fallback"]
    assert not saved(live.home)


def test_predicted_ratings_rerank_the_releases_list(live):
    with in_process(live) as service:
        wait_until(service.client)
        released = service.mine(USER, client="plain", limit=100)
        assert sorted(service.mine(USER, client="reranked", limit=100)) == sorted(released)
        praise(service, released[40])
        praise(service, released[41], fans=200, rating=4)  # Read more, and liked less.
        assert service.mine(USER, client="reranked")[0] == released[40] != service.mine(USER, client="plain")[0]


def test_lists_are_served_while_a_query_catches_up_and_after_it_fails(live):
    plan_of(live.path, through_sql("SELECT * FROM input WHERE coalesce(device, '') <> 'tv' OR user_id::INT > 0"))
    may_go_on, take = threading.Event(), Follower.take

    def falls_back():
        found = service.get(f"users/{USER}/recommendations", client="served")
        return found["fallback"] and [each["resource"]["id"] for each in found["recommendations"]]

    with (
        patch.object(Follower, "take", lambda *given: may_go_on.wait(60) and take(*given)),
        in_process(live) as service,
    ):
        assert (progress(service.client)["status"], falls_back()) == ("catching_up", service.mine(USER, client="plain"))
        may_go_on.set()
        wait_until(service.client)
        service.post("a-private-name", ["x"], "rate", rating=3, device="tv")
        assert falls_back()
        assert progress(service.client)["problem"] == "The SQL of [shaped] failed on a row (ConversionException)."


def test_the_dashboard_is_for_admins_alone(live):
    with in_process(live) as service:
        wait_until(client := service.client)
        links = Links.of(live.home, lambda: service.now)
        del client.headers["Authorization"]
        assert [client.get(path).status_code for path in ("/streams", "/v1/streams")] == [401, 401]
        client.get(links.to_portal(USER).removeprefix(links.settings.base_url))
        assert client.get("/streams").status_code == 403
        assert "<polyline" in client.get(links.for_admin().removeprefix(links.settings.base_url) + "?to=streams").text


@pytest.mark.slow
def test_after_a_kill_the_service_carries_on_to_the_same_model_and_the_plot_follows(configured):
    (live := configured).release()
    live.configure("[streams]\ncheckpoint_seconds = 0.1\n" + QUERIES + CLIENTS)
    key = {"Authorization": f"Bearer {live.key('admin')}"}

    def rate(client, events):
        client.post("/v1/events", json=events["user_id", "item_id", "rating"].to_dicts()).raise_for_status()

    with live.server("serve") as client:
        client.headers.update(key)
        rate(client, EVENTS[:300])
        eventually(lambda: any(row.log_offset >= 300 for row in saved(live.home)), seconds=240)
        rate(client, EVENTS[300:600])
        client.process.kill()
    with live.server("serve") as client, browser_page() as page:
        client.headers.update(key)
        wait_until(client)
        links = Links.of(live.home)
        page.goto(links.for_admin().replace(links.settings.base_url, str(client.base_url)) + "?to=streams")
        line = page.locator("polyline").first.get_attribute("points")
        rate(client, EVENTS[600:])
        page.get_by_text(f"{progress(client)['counts']['events']:,} events").wait_for()
        assert page.locator("polyline").first.get_attribute("points") != line
        listed = client.get(f"/v1/users/{USER}/recommendations?client=served").json()
        assert listed["recommendations"][0]["reason"]["source"] == "stream"
        restarted = progress(client)["curves"]["error"][-1]
    unbroken = live("stream", live.path / "query.toml", "--json").json["tests"]["error"]
    assert unbroken == {name: restarted[name] for name in unbroken}
