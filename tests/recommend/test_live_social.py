"""The graph recommenders in the service."""

import re
import shutil
from itertools import count
from urllib.parse import urlsplit

import polars as pl
import pytest

from suggestry.ranking.who_to_follow.suggester import Suggester
from tests.helpers.service import Service, in_process
from tests.helpers.site import eventually, failed

USER = "reader-0001"
_EVENT_IDS = count()


@pytest.fixture
def service(released):
    with in_process(released) as service:
        yield service


def follow(service, user, *others, method="PUT"):
    for other in others:
        service.client.request(method, f"/v1/users/{user}/follows/{other}").raise_for_status()


def put(service, *items):
    for item in items:
        service.set("items", item, "PATCH", url=f"/{item}")


def act(service, users, item, event="like"):
    put(service, item)
    for user in users:
        service.post(user, [item], event, event_id=next(_EVENT_IDS))


def reasons(service, path, **query):
    return {entry["resource"]["id"]: entry["reason"] for entry in service.get(path, **query)["recommendations"]}


def notified(service, user):
    return reasons(service, f"users/{user}/notifications")


def test_a_click_changes_the_next_response(service):
    question, answer = service.ids("popular", limit=100, user_id=USER)[-2:]
    for visitor in range(8):
        service.post(f"visitor{visitor}", [question, answer])
    before = service.mine(USER, limit=100).index(answer)
    service.post(USER, [question], "click")
    assert service.mine(USER, limit=100).index(answer) < max(before, 3)


def test_an_item_that_is_read_after_the_build_reaches_other_users(service, library):
    latest = library.events.filter(user_id=USER, event="view").sort("timestamp")["item_id"][-3:].to_list()
    put(service, "brand-new")
    for visitor in range(20):
        service.post(f"visitor{visitor}", [*latest, "brand-new"])
    assert "brand-new" in service.mine(USER, limit=20)
    assert "brand-new" in service.ids(f"items/{latest[-1].replace('/', '%2F')}/similar", limit=100)
    assert service.ids("items/brand-new/similar", limit=1)[0] in latest
    assert "brand-new" in service.client.post("/v1/recommendations?limit=20", json={"item_ids": latest}).text


@pytest.mark.slow
def test_the_off_switch_belongs_to_the_release(released, library):
    released.configure("[live]\nenabled = false\n[notifications]\nenabled = false")
    released.release()
    with in_process(released) as service:
        follow(service, USER, "ann", "bo")
        act(service, [USER], library.items["item_id"][0])
        act(service, ["ann", "bo"], library.items["item_id"][1])
        assert not any(
            why["source"].startswith("live") or "people" in why
            for why in reasons(service, f"users/{USER}/recommendations", limit=100).values()
        )
        assert notified(service, USER) == {}


def test_if_the_graph_fails_the_list_falls_back_and_says_so(service, monkeypatch, library):
    service.post(USER, library.items["item_id"][:1])
    monkeypatch.setattr("suggestry.graph.live_graph.View.salsa", lambda *_, **__: 1 / 0)
    found = service.get(f"users/{USER}/recommendations")
    assert (found["fallback"], len(found["recommendations"])) == (True, 10)


def test_social_proof_names_only_followed_people_and_only_public_acts(service):
    first, second = service.ids("popular", limit=2)
    follow(service, "me", "ann", "bo", "cy")
    act(service, ["ann", "bo", "stranger"], first)
    act(service, ["cy"], first, "view")
    act(service, ["ann", "bo"], second, "save")
    found = reasons(service, "popular", user_id="me")
    assert found[first] == {"source": "popular", "text": "2 people you follow liked this", "people": ["ann", "bo"]}
    assert "people" not in found[second]
    act(service, ["ann"], first, "remove")
    act(service, ["ann"], first, "save")
    assert reasons(service, "popular", user_id="me")[first]["people"] == ["bo"]
    follow(service, "me", "bo", method="DELETE")
    assert "people" not in reasons(service, "popular", user_id="me")[first]


def test_whom_to_follow_is_never_oneself_or_someone_followed(service, released, library):
    released("export", "follows", path := released.folder / "follows.parquet")
    exported = pl.read_parquet(path)
    assert exported.join(library.follows, ["user_id", "followed_id"]).is_empty()
    assert exported.filter(pl.col("user_id") == pl.col("followed_id")).is_empty()
    path = f"users/{USER}/who-to-follow"
    first, *rest = service.ids(path)
    assert [first, *rest] == exported.filter(user_id=USER)["followed_id"][:10].to_list()
    follow(service, USER, first)
    follow(service, "fan", USER)
    assert service.ids(path) == ["fan", *rest]
    assert reasons(service, path)["fan"]["text"] == "Follows you"
    assert service.ids(path, limit=5) + service.ids(
        path, limit=5, cursor=service.get(path, limit=5)["next_cursor"]
    ) == ["fan", *rest]


def test_a_user_who_is_new_since_the_release_gets_people_on_request(service, library):
    assert service.get("users/newcomer/who-to-follow")["fallback"]
    busiest = library.follows["user_id"].mode().sort()[0]
    follow(service, "newcomer", busiest)
    found = reasons(service, "users/newcomer/who-to-follow", limit=3)
    assert {why["source"] for why in found.values()} == {"salsa"}
    assert set(found) & set(library.follows.filter(user_id=busiest)["followed_id"])
    assert busiest in service.ids("users/newcomer/similar")
    assert USER not in service.ids(f"users/{USER}/similar", limit=100) != []


def test_users_who_read_alike_are_similar_at_once(service):
    for user in ("ann", "bo"):
        service.post(user, ["p", "q", "r"])
    service.post("snoop", ["p"])
    assert service.ids("users/ann/similar") == ["bo"]
    assert service.ids("users/snoop/similar") == []


def test_whom_to_follow_passes_the_same_gate(released, monkeypatch):
    def to_themselves(suggester, users, suggest=Suggester.suggest):
        lists, similar = suggest(suggester, users)
        return lists.with_columns(item=(pl.col("user") - 1).clip(0)), similar

    monkeypatch.setattr(Suggester, "suggest", to_themselves)
    shutil.rmtree(released.path / "lake" / "who_to_follow")
    assert "who_to_follow.nothing_already_read" in failed(released.run(status=3))


def test_a_notification_takes_two_followed_people_acting_publicly_within_the_window(service):
    follow(service, "me", "ann", "bo")
    act(service, ["ann", "ann", "stranger"], "alone")
    act(service, ["ann", "bo"], "private", "view")
    act(service, ["ann"], "slow")
    service.now += 25 * 3600
    act(service, ["bo"], "slow")
    assert notified(service, "me") == {}
    act(service, ["ann", "bo"], "shared", "share")
    follow(service, "ann", "star", "me")
    follow(service, "bo", "star", "me")
    found = notified(service, "me")
    assert set(found) == {"shared", "star"}
    assert sorted(found["shared"]["people"]) == ["ann", "bo"]


def test_nobody_is_told_of_what_is_read_hidden_or_followed(service):
    follow(service, "me", "ann", "bo")
    act(service, ["me"], "read-before", "view")
    for item in ("read-before", "read-after", "hidden"):
        act(service, ["ann", "bo"], item)
    assert set(notified(service, "me")) == {"read-after", "hidden"}
    act(service, ["me"], "read-after", "view")
    service.set("items", "hidden", "PATCH", hidden=True)
    assert notified(service, "me") == {}


def test_a_notification_goes_when_its_acts_are_taken_back_and_an_old_follow_makes_none(service):
    follow(service, "ann", "idol")
    follow(service, "bo", "idol")
    follow(service, "me", "ann", "bo")
    for user in ("ann", "bo"):
        follow(service, user, "idol", "42")
    act(service, ["ann", "bo"], "42")
    assert service.ids("users/me/notifications") == ["42", "42"]
    act(service, ["ann"], "42", "remove")
    follow(service, "bo", "42", method="DELETE")
    assert notified(service, "me") == {}


def test_a_notification_stays_while_enough_others_have_acted(service):
    friends = ["ann", "bo", "cy", "di", "ed"]
    follow(service, "me", *friends)
    act(service, [*friends, "stranger"], "paper")
    for user in (*friends, "stranger"):
        follow(service, user, "star")
    assert set(notified(service, "me")) == {"paper", "star"}
    act(service, ["ann"], "paper", "remove")
    follow(service, "ann", "star", method="DELETE")
    found = notified(service, "me")
    assert found["paper"]["people"] == found["star"]["people"] == ["bo", "cy", "di"]
    assert found["paper"]["text"].startswith("4 people you follow")


def test_a_notification_names_the_act_and_counts_later_people(service):
    follow(service, "me", "ann", "bo", "cy", "di")
    for users, event, text in [
        (["ann", "bo"], "share", "2 people you follow shared this"),
        (["ann"], "like", "2 people you follow shared this"),
        (["cy", "stranger"], "share", "3 people you follow shared this"),
        (["di"], "like", "4 people you follow liked or shared this"),
    ]:
        act(service, users, "paper", event)
        assert notified(service, "me")["paper"]["text"] == text
    for user in ("ann", "bo", "cy"):
        follow(service, user, "star")
    assert notified(service, "me")["star"]["text"] == "3 people you follow started following them"


def test_a_notification_passes_the_filters_of_a_list(service):
    follow(service, "me", "ann", "bo")
    act(service, ["me"], "preprint", "view")
    act(service, ["ann", "bo"], "paper")
    assert list(notified(service, "me")) == ["paper"]
    service.set("items", "preprint", canonical_id="paper")
    assert notified(service, "me") == {}


def test_there_is_a_daily_cap(service):
    follow(service, "me", "ann", "bo")
    for item in range(8):
        act(service, ["ann", "bo"], f"today{item}")
    assert len(notified(service, "me")) == 5
    service.now += 86_401
    act(service, ["ann", "bo"], "tomorrow")
    assert list(notified(service, "me"))[0] == "tomorrow"  # noqa: RUF015


def test_the_webhook_hears_once_across_workers_restarts_and_its_own_failures(released, webhook):
    released.configure(webhook.setting.replace("webhook_url", "readers_webhook_url"))
    webhook.status = 500
    with in_process(released) as one, in_process(released) as other:
        follow(one, "me", "ann", "bo", "cy")
        act(one, ["ann"], "x")
        act(other, ["bo"], "x")
        assert list(notified(one, "me")) == list(notified(other, "me")) == ["x"]
        eventually(lambda: webhook.calls, seconds=10)
        webhook.status = 200
        eventually(lambda: webhook.bodies, seconds=30)
    with in_process(released) as restarted:
        act(restarted, ["cy", "ann"], "x")
        act(restarted, ["cy", "ann"], "y")
        eventually(lambda: len(webhook.bodies) > 1, seconds=10)
    assert [(each["user_id"], each["id"]) for body in webhook.bodies for each in body["notifications"]] == [
        ("me", "x"),
        ("me", "y"),
    ]


@pytest.mark.slow
def test_the_services_log_does_not_give_the_webhook_away(released, webhook):
    released.configure(webhook.setting.replace("webhook_url", "readers_webhook_url"))
    service = Service()
    with released.server("serve", probe="/ready") as service.client:
        service.client.headers["Authorization"] = f"Bearer {released.key('write')}"
        follow(service, "me", "ann", "bo")
        act(service, ["ann", "bo"], "x")
        eventually(lambda: webhook.bodies, seconds=10)
    log = (released.folder / "serve.log").read_text()
    assert "Serving release" in log
    assert "a-secret" not in log


def test_the_newsfeed_shows_notifications_and_follows_people(service, released):
    follow(service, USER, "ann", "bo")
    service.set("items", "x", title="<Axolotl> limbs")
    act(service, ["ann", "bo"], "x")
    (first,) = service.ids(f"users/{USER}/who-to-follow", limit=1)
    link = service.client.post(f"/v1/users/{USER}/links").json()["newsfeed"]
    page = service.client.get(urlsplit(link)._replace(scheme="", netloc="").geturl()).text
    side = page.partition("</aside>")[0]
    assert "&lt;Axolotl&gt; limbs" in side
    assert f'name="follow" value="{first}"' in side
    form = {"csrf_token": re.search(r'name="csrf_token" value="(.*?)"', side)[1], "follow": first}
    assert service.client.post("/newsfeed/follows", data=form | {"csrf_token": "wrong"}).status_code == 403
    assert (
        f'name="follow" value="{first}"'
        not in service.client.post("/newsfeed/follows", data=form).raise_for_status().text
    )
