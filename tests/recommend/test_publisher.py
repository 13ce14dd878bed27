"""A publisher's site, made by the manual's recipes: its visitors, page URLs and translations."""

import gzip
import json
import shlex
from contextlib import chdir, closing
from datetime import datetime
from urllib.parse import quote

import polars as pl
import pytest

from suggestry.delivery.worker import Worker
from suggestry.ingest.current import current_events
from tests.helpers.manual import blocks
from tests.helpers.remains import places_with
from tests.helpers.service import in_process
from tests.helpers.site import PROJECT, Site, eventually

BLOG, NOON = "https://blog.example", "2024-03-04T12:00:00Z"
NAMES = ["bees", "wasps", "ants", "moths", "newts", "toads", "wrens", "voles"]
POSTS = {name: f"{BLOG}/?p={number}" for number, name in enumerate(NAMES)}
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/123.0"


def exports():
    posts = "".join(
        f"<item><title>{name}</title><link>{BLOG}/{name}/</link><guid>{guid}</guid>"
        f"<wp:post_id>{guid[-1]}</wp:post_id><wp:status>publish</wp:status><wp:post_type>post</wp:post_type></item>"
        for name, guid in POSTS.items()
    )
    views = [
        f"{NOON},c{n},{BLOG}/{NAMES[(n + step) % 8]}?fbclid={n}#top,{BROWSER}\n" for n in range(16) for step in (0, 1)
    ]
    location = {"key": "page_location", "value": {"string_value": f"{BLOG}/ants/?gclid=1", "int_value": None}}
    session = {"key": "ga_session_id", "value": {"string_value": None, "int_value": "7"}}
    ga4 = {"event_timestamp": "1709546400000000", "user_pseudo_id": "12.170"}
    context = {"page": {"url": f"{BLOG}/moths"}, "userAgent": BROWSER}
    segment = {"anonymousId": "sams-phone", "timestamp": NOON, "context": context}
    return {
        "wordpress.xml": '<?xml version="1.0"?><rss version="2.0" xmlns:wp="http://wordpress.org/export/1.2/">'
        f"<channel><title>Blog</title><wp:wxr_version>1.2</wp:wxr_version>{posts}</channel></rss>",
        "views.csv": blocks("reference/recipes.md", "csv")[0] + "".join(views) + f"{NOON},c1,{BLOG}/,{BROWSER}\n",
        "ga4.jsonl": "\n".join(
            json.dumps(ga4 | {"event_name": "page_view", "event_params": [session, location]} | other)
            for other in ({}, {"event_name": "scroll"}, {"user_pseudo_id": None})
        ),
        "segment-logs/source/1709510400000/1709553600.5.gz": gzip.compress(
            "\n".join(
                json.dumps(segment | {"type": kind, "messageId": kind, "userId": user})
                for kind, user in (("page", None), ("identify", "sam"), ("track", "sam"))
            ).encode()
        ),
        "access.log": (PROJECT / "tests/ingest/cases/access-log/access.log").read_text().replace("Dec/2026", "Feb/2024")
        + "".join(
            f'192.0.2.8 - - [04/Mar/2024:12:00:00 +0000] "{request} HTTP/1.1" {status} - "-" "{agent}"\n'
            for request, status, agent in [
                ("GET /wrens/?utm_source=x", 200, BROWSER + r" \"Reader\""),
                ("GET /voles/", 404, BROWSER),
                ("GET /site.css", 200, BROWSER),
                ("POST /toads/", 200, BROWSER),
            ]
        ),
        "items.csv": "ITEM_ID,GENRES,CREATION_TIMESTAMP\nfilm,Comedy|Drama,1709000000\n",
        "interactions.csv": "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE\npat,film,1709546400,click\n",
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("publisher"))
    for name, content in exports().items():
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        site.file(content, name)
    scripts = [each for each in blocks("reference/recipes.md", "sh") if each.startswith("suggestry import")]
    commands = "".join(scripts).replace("\\\n", "").split("suggestry ")[1:]
    with chdir(site.folder):
        site.said = [site(*shlex.split(command)).out for command in commands]
    site("import", "items", PROJECT / "tests/ingest/cases/translations/items.csv")
    site.load("follows", "user_id,followed_id\nc1,famous\nc2,famous\nc3,famous\n")
    site.release()
    return site


@pytest.fixture
def blog(built, tmp_path):
    return built.copy(tmp_path)


def unread(service, user, **query):
    listed = service.mine(user, limit=50, **query)
    return {name for name, guid in POSTS.items() if guid in listed}


def read(service, user):
    return set(NAMES) - unread(service, user)


def view(service, name, **ids):
    service.now += 1
    service.post(ids.pop("user_id", None), [f"{BLOG}/{name}?utm_campaign=spring"], **ids)


def join(service, user, visitor):
    service.now += 1
    service.client.put(f"/v1/users/{user}/visitors/{visitor}").raise_for_status()


def first_ids(site, *users):
    with closing(Worker(site.home)) as worker:
        worker.refresh()
        return [worker.current().live.sign_ins.first_id(user) for user in users]


def test_the_recipes_lead_to_served_lists(built, blog):
    assert "1 row of crawlers" in built.said[1]
    assert "33 events, 33 by URL" in built.said[1]
    assert f"'{BLOG}/' (1)" in built.said[1]
    logged = pl.concat(current_events(blog.home), how="diagonal").filter(pl.col("item_id").str.starts_with("/"))
    assert logged.sort("timestamp").select("item_id", pl.col("timestamp").dt.to_string("%F %R")).rows() == [
        ("/nets/", "2024-02-29 21:42"),
        ("/wrens/?utm_source=x", "2024-03-04 12:00"),
    ]
    with in_process(blog) as service:
        assert [read(service, user) for user in ("c-81f3", "12.170", "sam")] == [{"bees"}, {"ants"}, {"moths"}]
        assert f"{BLOG}/" not in service.mine("sam", limit=50)
        assert service.get("items/" + quote(POSTS["bees"], safe=""))["metadata"]["post_id"] == "0"
        assert "film" not in service.mine("pat", limit=50)
        assert service.get("items/film")["categories"] == ["Comedy", "Drama"]


def test_urls_name_items_in_routes_and_before_the_item_arrives(blog):
    with in_process(blog) as service:
        assert service.get("items/" + quote(f"{BLOG}/bees#top", safe=""))["id"] == POSTS["bees"]
        left = unread(service, "new", item_id=f"{BLOG}/bees", exclude=f"{BLOG}/ants?utm_source=x")
        assert set(NAMES) - left == {"bees", "ants"}
        view(service, "owls", user_id="early")
        service.set("items", "owls", title="Owls", url=f"{BLOG}/owls/")
        service.set("items", "home", title="Home", url=BLOG)
        view(service, "owls", user_id="late")
        users = ("early", "late", "c1")
        assert [{"owls", "home"} & set(service.mine(user, limit=50)) for user in users] == [
            {"home"},
            {"home"},
            {"owls"},
        ]


def test_a_url_goes_to_the_item_that_is_visible_there(blog):
    with in_process(blog) as service:

        def owner():
            return service.get("items/" + quote(f"{BLOG}/bees/", safe=""))["id"]

        service.set("items", "mended", title="Bees, mended", url=f"{BLOG}/bees/")
        for change, expected in [
            ({"hidden": True}, "mended"),
            ({"hidden": False}, POSTS["bees"]),
            ({"url": BLOG}, "mended"),
        ]:
            service.client.patch("/v1/items", json=[{"id": POSTS["bees"], **change}]).raise_for_status()
            assert owner() == expected


def test_rules_judge_the_translation_that_is_shown(blog):
    with in_process(blog) as service:
        service.set("rules", "german", action="require", where="language = 'de'", client="de")
        assert [service.mine("new", client="de", **query) for query in ({"language": "de"}, {})] == [["de1"], []]
        service.set("items", "de1", "PATCH", sponsored="true", categories=["Natur"])
        assert service.mine("new", language="de", category="Natur") == ["de1"]
        service.set("rules", "lift", action="boost", where="sponsored = 'true'", factor=2)
        token = service.get("popular", language="de")["trace_token"]
        assert [each["rule"] for each in service.get(f"traces/{token}")["served"]] == ["lift"]
        service.set("rules", "no-ads", action="exclude", where="sponsored = 'true'")
        assert service.mine("new", language="de") == []
        assert "en1" in service.mine("new", language="en")


def test_a_work_is_shown_in_the_language_asked_for(blog):
    with in_process(blog) as service:
        found = {tag: set(service.mine("new", language=tag)) for tag in ("en", "en-GB", "en-US", "de-AT")}
        assert found == {"en": {"en1", "gb1"}, "en-GB": {"en1", "gb1"}, "en-US": {"en1"}, "de-AT": {"de1"}}
        assert service.ids("search", q="Bienen", language="de") == ["de1"]
        assert service.ids("search", q="Bienen") == ["en1"]
        assert service.mine("new", language="fr") == []
        service.set("items", "fr1", title="Abeilles et miel", language="fr", canonical_id="en1")
        assert service.mine("new", language="fr") == ["fr1"]
        service.set("items", "fr1", "PATCH", hidden=True)
        assert service.mine("new", language="fr") == []


@pytest.mark.slow
def test_sign_ins_mean_the_same_at_once_and_after_a_build(blog):
    with in_process(blog) as service:
        service.now = datetime.fromisoformat(NOON).timestamp()
        view(service, "wasps", visitor_id="c-81f3")
        join(service, "ada", "c-81f3")
        join(service, "sam", "tablet")
        view(service, "ants", user_id="ada")
        view(service, "newts", visitor_id="c-81f3")
        view(service, "toads", user_id="bob", visitor_id="c-81f3")
        view(service, "wrens", visitor_id="c-81f3")
        view(service, "voles", visitor_id="sams-phone")
        accounts = [read(service, user) for user in ("ada", "bob", "sam")]
        assert accounts == [{"bees", "wasps", "ants", "newts"}, {"toads"}, {"moths", "voles"}]
        assert read(service, "c-81f3") == {"bees", "wasps", "newts", "wrens"}
    assert first_ids(blog, "ada", "bob", "sam") == ["c-81f3", "bob", "sams-phone"]
    blog.release()
    with in_process(blog) as service:
        assert [read(service, user) for user in ("ada", "bob", "sam")] == accounts
        assert read(service, "c-81f3") == {"wrens"}
    assert first_ids(blog, "ada", "bob", "sam") == ["c-81f3", "bob", "sams-phone"]


def test_erasure_and_disclosure_take_in_a_users_own_devices(blog):
    def disclosed(user):
        return [each["item_id"] for each in blog("user-data", user).json["events"] if each["item_id"]]

    with in_process(blog) as service:
        join(service, "ada", "c-81f3")
        join(service, "sam", "c-81f3")
        view(service, "wrens", visitor_id="c-81f3")
    assert disclosed("sam") == [f"{BLOG}/moths"]
    blog("erase", "sam")
    assert not places_with(blog, "sams-phone")
    assert disclosed("ada") == [f"{BLOG}/bees/?utm_source=newsletter"]


def test_a_click_on_a_person_is_no_item_and_is_erased_with_them(blog):
    with in_process(blog) as service:
        suggested = service.get("users/c9/who-to-follow")
        assert "famous" in [each["resource"]["id"] for each in suggested["recommendations"]]
        token = suggested["trace_token"]
        eventually(lambda: service.client.get(f"/v1/traces/{token}").is_success, seconds=30)
        service.post("c9", ["famous"], "click", trace_token=token)
        service.post("c8", ["famous"], "view")
    blog.load("events", f"user_id,item_id,event,trace_token\nc9,famous,in_view,{token}\n")

    def events():
        return sorted(pl.concat(current_events(blog.home)).filter(item_id="famous")["event"])

    assert events() == ["in_view", "person:click", "view"]
    blog("erase", "famous")
    assert events() == ["view"]


def test_only_a_rate_is_held_to_the_scale(blog):
    blog.configure('[events]\nrating_scale = [1, 5]\nnames = {stars = "rate"}')
    with in_process(blog) as service:
        rows = [{"user_id": "ada", "item_id": "film", "event": name, "rating": 0} for name in ("like", "stars", None)]
        assert [service.client.post("/v1/events", json=[row]).status_code for row in rows] == [200, 400, 400]
