"""A browser's key, and the route for all of a page's lists."""

from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from ipaddress import ip_network
from pathlib import Path

import pytest
from itsdangerous import URLSafeSerializer
from sqlalchemy import func, select
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.times import DAY
from suggestry.delivery import shared_pages
from suggestry.delivery.portal.tokens import Signer, Visitor, stored_secret
from suggestry.storage import schema
from suggestry.storage.eventlog.entries import Event
from suggestry.storage.eventlog.log import end_of_log, read_entries
from tests.helpers.readers import events
from tests.helpers.service import in_process
from tests.helpers.site import eventually

ORIGIN = "https://news.example"
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
ADDRESSES = ip_network("203.0.113.0/24").hosts()
EVERY_LIST = [{"list": name} for name in ("read-next", "for-you", "trending", "popular", "latest")]


class Browser:
    def __init__(self, site, service):
        self.site, self.service = site, service
        self.key = site("keys", "create", "--scope", "browser", "--origin", ORIGIN.upper() + ":443/").out.strip()

    def request(self, method, path, body=None, **headers):
        own = {"Authorization": f"Bearer {self.key}", "Origin": ORIGIN, "User-Agent": AGENT}
        return self.service.client.request(method, path, json=body, headers=own | headers)

    def ask(self, headers=(), **body):
        return self.request("POST", "/v1/lists", {"lists": [{"list": "for-you"}]} | body, **dict(headers))

    def visit(self, **body):
        return self.ask(consent=True, **body).raise_for_status().json()

    def report(self, event, token, **headers):
        return self.request("POST", "/v1/feedback", {"events": [{"event": event, "token": token}]}, **headers)

    def token_of(self, user_id):
        return self.service.client.post(f"/v1/users/{user_id}/token").raise_for_status().json()["token"]


@contextmanager
def worker_for(site):
    with in_process(site) as service:
        service.client.app = ProxyHeadersMiddleware(service.client.app, "testclient")  # As `serve` does.
        yield Browser(site, service)


@pytest.fixture(scope="module")
def running(released_once, tmp_path_factory):
    with worker_for(released_once.copy(tmp_path_factory.mktemp("keys"))) as browser:
        yield browser


@pytest.fixture
def browser(running):
    """At an address of its own, so that no test uses up another's limits."""
    running.service.client.headers["X-Forwarded-For"] = str(next(ADDRESSES))
    return running


def ids(answer):
    return [entry["resource"]["id"] for each in answer["lists"] for entry in each["recommendations"]]


def first_token(answer):
    return answer["lists"][0]["recommendations"][0]["token"]


def posted(site, **wanted):
    with site.home.state.read() as db:
        found = [each for each in read_entries(db, 0, end_of_log(db)) if isinstance(each, Event)]
    return [each for each in found if all(getattr(each, name) == value for name, value in wanted.items())]


def stored(site, query):
    with site.home.state.read() as db:
        return db.scalars(query).all()


@pytest.mark.parametrize("user_id", ["reader-0001", None])
def test_a_back_end_gets_a_pages_lists_with_no_item_twice(browser, user_id):
    (item,) = browser.service.ids("popular", limit=1)
    body = {"lists": EVERY_LIST, "item_id": item, "user_id": user_id}
    answer = browser.service.client.post("/v1/lists", json=body).raise_for_status().json()
    assert len(set(ids(answer)) - {item}) == 50
    assert len({each["trace_token"] for each in answer["lists"]}) == 5


@pytest.mark.parametrize(
    "options",
    [["browser"], ["read", "--origin", ORIGIN]]
    + [["browser", "--origin", bad] for bad in ("*", "null", "news.example", ORIGIN + "/news", "https://*.example")],
)
def test_a_key_needs_origins_that_a_browser_would_send(site, options):
    assert "origin" in site("keys", "create", "--scope", *options, status=1).err


def test_the_key_works_from_its_own_origins_alone(browser):
    browser.site("keys", "create", "--scope", "browser", "--origin", "https://other.example")
    assert browser.ask().headers["Access-Control-Allow-Origin"] == ORIGIN
    assert browser.request("OPTIONS", "/v1/lists").headers["Access-Control-Allow-Origin"] == ORIGIN
    for origin in ("https://other.example", ORIGIN + ".evil.example", "http://news.example", "null", ""):
        assert browser.ask({"Origin": origin}).status_code == 403
    assert "Access-Control-Allow-Origin" not in browser.request("OPTIONS", "/v1/lists", Origin="null").headers


def test_the_key_opens_no_other_route(browser):
    paths = browser.service.client.get("/schema/openapi.json").json()["paths"]
    keyed = {(method, path) for path in paths for method, each in paths[path].items() if each.get("security")}
    assert len(keyed) > 20
    for method, path in keyed - {("post", "/v1/lists"), ("post", "/v1/feedback")}:
        refusal = browser.request(method, path.replace("{", "").replace("}", ""), {})
        assert refusal.status_code == 403, path
        assert "Access-Control-Allow-Origin" not in refusal.headers


def test_the_key_reads_nobody_elses_list(browser):
    visit, member = browser.visit(), browser.token_of("reader-0002")
    assert browser.ask(user_id="reader-0002").status_code == 403
    for forged in ("reader-0002", visit["visitor_token"], first_token(visit), member[:-4]):
        assert browser.ask(consent=True, member_token=forged).status_code == 403
    for forged in ("reader-0002", member):
        browser.report("click", first_token(browser.visit(visitor_token=forged))).raise_for_status()
    assert not events(browser.site, "reader-0002")
    assert "reason" not in browser.visit(member_token=member)["lists"][0]["recommendations"][0]


def test_a_members_token_expires_and_can_be_revoked(browser):
    early = browser.token_of("reader-0003")
    browser.service.now += 16 * 60
    late = browser.token_of("reader-0003")
    assert [browser.ask(consent=True, member_token=each).status_code for each in (early, late)] == [403, 200]
    browser.service.client.delete("/v1/users/reader-0003/links").raise_for_status()
    assert browser.ask(consent=True, member_token=late).status_code == 403


def test_revoking_ends_the_tokens_that_report_for_a_member(browser):
    visit = browser.visit()
    signed_in = browser.visit(visitor_token=visit["visitor_token"], member_token=browser.token_of("joan"))

    def statuses(*answers):
        return [browser.report("click", first_token(each)).status_code for each in answers]

    assert statuses(visit, signed_in) == [200, 200]
    browser.service.client.delete("/v1/users/joan/links").raise_for_status()
    assert statuses(visit, signed_in, browser.visit(member_token=browser.token_of("joan"))) == [403, 403, 200]


def test_an_earlier_revocation_costs_a_member_no_later_read(browser):
    browser.report("click", first_token(browser.visit(member_token=browser.token_of("rita")))).raise_for_status()
    browser.service.client.delete("/v1/users/rita/links").raise_for_status()
    visit = browser.visit(lists=[{"list": "latest"}])
    browser.visit(visitor_token=visit["visitor_token"], member_token=browser.token_of("rita"))
    assert browser.report("click", first_token(visit)).json()["accepted"] == 1


def test_a_visitor_of_an_earlier_version_keeps_their_id(browser):
    token = Signer(stored_secret(browser.site.home.state)).sign(Visitor("visitor-0af3"), DAY * 1000)
    browser.report("click", first_token(browser.visit(visitor_token=token))).raise_for_status()
    assert len(events(browser.site, "visitor-0af3")) == 1


def test_signing_in_joins_the_visitor_whose_token_then_opens_nothing(browser):
    visit = browser.visit()
    visitor, read = visit["visitor_token"], ids(visit)[0]
    browser.report("click", first_token(visit)).raise_for_status()
    assert browser.visit(visitor_token=visitor)["visitor_token"] == visitor
    for member in ("ada", "grace"):
        assert browser.visit(visitor_token=visitor, member_token=browser.token_of(member))["visitor_token"] is None
    assert read not in browser.service.mine("ada", limit=100)
    assert read in browser.service.mine("grace", limit=100)
    assert browser.visit(visitor_token=visitor)["visitor_token"] != visitor


def test_the_key_reports_only_what_was_served(browser):
    visit = browser.visit(item_id=ids(browser.visit())[0])
    item, view = first_token(visit), visit["view_token"]
    for event, token in [("click", view), ("view", item), ("click", visit["visitor_token"]), ("click", item[1:])]:
        assert browser.report(event, token).status_code == 403
    no_page = browser.visit()["convert_token"]
    for event, token in [("finish", item), ("convert", item), ("view", no_page), ("finish", no_page)]:
        assert browser.report(event, token).status_code == 403
    assert browser.report("save", item).status_code == 400
    assert browser.visit(item_id="made-up")["view_token"] is None
    assert browser.request("GET", f"/read/{item}").status_code == 403
    assert [browser.report("click", item).json()["duplicates"] for _ in range(2)] == [0, 1]
    assert browser.report("view", view, **{"User-Agent": "Googlebot/2.1"}).json()["crawlers"] == 1


def test_the_service_fills_in_positions_and_takes_one_finish_and_a_conversion(browser):
    page, member = ids(browser.visit())[0], browser.token_of("paula")
    visit = browser.visit(item_id=page, member_token=member)
    third = visit["lists"][0]["recommendations"][2]
    browser.report("in_view", third["token"]).raise_for_status()
    browser.report("finish", visit["view_token"]).raise_for_status()
    browser.report("convert", browser.visit(member_token=member)["convert_token"]).raise_for_status()
    browser.service.now += 3600
    assert browser.report("finish", visit["view_token"]).json()["duplicates"] == 1
    assert [(each.event, each.item_id, each.position) for each in events(browser.site, "paula")] == [
        ("in_view", third["resource"]["id"], 3),
        ("finish", page, None),
        ("convert", None, None),
    ]


def test_an_embargoed_or_excluded_page_looks_like_an_unknown_one(browser):
    service, lists = browser.service, [{"list": "read-next"}]
    title = service.get("popular", limit=40)["recommendations"][-1]["resource"]["title"]
    for name, year in (("embargoed", 2099), ("excluded", 2025), ("excluded-at-home", 2025), ("paywalled", 2025)):
        service.set("items", name, title=title, url=f"{ORIGIN}/{name}", published=f"{year}-01-01T00:00:00Z")
    service.set("rules", "drafts", action="exclude", where="item_id = 'excluded'")
    service.set("rules", "home", action="exclude", where="item_id = 'excluded-at-home'", client="default")
    service.set("rules", "paywall", action="exclude", where="item_id = 'paywalled'", readers="discipline IS NULL")
    unknown = browser.ask(lists=lists, item_id=f"{ORIGIN}/unknown").json()
    for name in ("embargoed", "excluded"):
        assert browser.visit(item_id=f"{ORIGIN}/{name}")["view_token"] is None
        assert browser.ask(lists=lists, item_id=f"{ORIGIN}/{name}").json() == unknown
    for name in ("excluded-at-home", "paywalled"):
        assert browser.visit(item_id=f"{ORIGIN}/{name}")["view_token"]
    service.client.delete("/v1/rules/paywall").raise_for_status()


@pytest.mark.parametrize(("consent", "headers"), [(False, {}), (True, {"Sec-GPC": "1"})])
def test_nobody_is_followed_without_consent(browser, consent, headers):
    alone = browser.ask(item_id=(item := ids(browser.visit())[0])).json()
    answer = browser.ask(headers, item_id=item, consent=consent, member_token=browser.token_of("reader-0004")).json()
    assert answer == alone
    assert (answer["visitor_token"], answer["view_token"], first_token(answer)) == (None, None, None)


def test_every_read_is_kept_but_one_address_has_a_quota_on_all_workers_together(released):
    def read(browser, address, **who):
        visit = browser.visit(lists=[], item_id=item, **who)
        for event in ("view", "finish"):
            assert browser.report(event, visit["view_token"], **{"X-Forwarded-For": address}).json()["accepted"] == 1
        return bool(posted(released)[-1].over_quota)

    with worker_for(released) as first:
        item = first.service.ids("popular", limit=1)[0]
        with worker_for(released) as second:
            marks = [read((first, second)[number % 2], f"10.0.0.{number}, 2001:db8::{number}") for number in range(5)]
            assert marks == [False, False, False, True, True]
    with worker_for(released) as restarted:
        assert read(restarted, "2001:db8::9")
        assert not read(restarted, "2001:db8::9", member_token=restarted.token_of("reader-0005"))
        assert not read(restarted, "192.0.2.7")
        assert [each.over_quota for each in posted(released, event="view")] == [
            each.over_quota for each in posted(released, event="finish")
        ]
        restarted.service.now += 13 * DAY
        eventually(lambda: len(stored(released, select(schema.quotas))) == 2, seconds=60)  # The two addresses' counts.
        assert read(restarted, "2001:db8::9")
        restarted.service.now += 2 * DAY
        eventually(lambda: not stored(released, select(schema.quotas)), seconds=60)
        assert not read(restarted, "2001:db8::9")


def test_a_crowd_at_one_address_has_its_own_histories_but_moves_others_lists_no_more_than_three_do(released):
    def read(*item_ids):
        visitor = None
        for item_id in item_ids:
            visit = browser.visit(lists=[], item_id=item_id, visitor_token=visitor)
            browser.report("view", visit["view_token"]).raise_for_status()
            visitor = visit["visitor_token"]
        return visitor

    def strangers_lists():
        return [ids(browser.ask(lists=[each | {"limit": 100}], item_id=famous).json()) for each in EVERY_LIST]

    def is_offered(visitor):
        return famous in ids(browser.visit(lists=[{"list": "popular", "limit": 100}], visitor_token=visitor))

    with worker_for(released) as browser:
        famous, *_, obscure = browser.service.ids("popular", limit=60)
        at_first = strangers_lists()
        for _ in range(3):
            read(famous, obscure)
        after_three = strangers_lists()
        *_, last = [read(famous, obscure) for _ in range(20)]
        assert at_first != after_three == strangers_lists()
        assert (is_offered(None), is_offered(last)) == (True, False)

    released.release()
    with worker_for(released) as browser:
        assert (is_offered(None), is_offered(last)) == (True, False)
        with released.home.state.read() as db:
            recent = Release(released.home.lake, load_manifest(db, released.live())).parts["recent"]
        assert sum(moment >= browser.service.now for moment in recent["moment"].to_pylist()) == 6


def test_three_visitors_impressions_of_an_item_and_one_click_bear_on_others_from_one_address(browser):
    browser.service.set("items", "rated", title="Rated", url="/rated", published="2025-12-01", categories=["Rated"])
    wanted, regular = [{"list": "latest", "category": ["Rated"]}], browser.visit()["visitor_token"]
    tokens = [first_token(browser.visit(lists=wanted, visitor_token=each)) for each in [regular] * 4 + [None] * 4]
    for token in tokens:
        browser.report("displayed", token).raise_for_status()
    for token in tokens[3:]:  # The regular visitor clicks at their fourth sight of it.
        browser.report("click", token).raise_for_status()
    assert not posted(browser.site, item_id="rated", event="click")[0].over_quota
    assert Counter((each.event, each.over_quota) for each in posted(browser.site, item_id="rated")) == {
        ("displayed", None): 6,
        ("displayed", True): 2,
        ("click", None): 1,
        ("click", True): 4,
    }


def test_a_visitor_cannot_learn_their_variant_and_then_choose_to_count(browser):
    variants = {"control": {"share": 0.5}, "still": {"share": 0.5, "settings": {"dithering": 1}}}
    browser.service.set("experiments", "arms", client="arms", variants=variants)
    counted, uncounted = ([{"list": name, "client": "arms"}] for name in ("for-you", "latest"))
    assert "variant" not in browser.visit(lists=uncounted)["lists"][0]

    *_, refused = [browser.visit(lists=counted) for _ in range(4)]
    elsewhere = {"X-Forwarded-For": "192.0.2.99"}
    browser.ask(elsewhere, lists=counted, consent=True, visitor_token=refused["visitor_token"]).raise_for_status()
    of_client = select(schema.traces.c.experiment).filter_by(client="arms")
    eventually(lambda: len(stored(browser.site, of_client)) == 6, seconds=60)
    assert len(list(filter(None, stored(browser.site, of_client)))) == 3

    # The variant follows from the visitor's id, which no token gives away.
    browser.report("click", first_token(refused)).raise_for_status()
    for token in (refused["visitor_token"], first_token(refused)):
        assert posted(browser.site)[-1].user_id not in str(URLSafeSerializer("").loads_unsafe(token))
    browser.service.client.delete("/v1/experiments/arms").raise_for_status()


def test_one_address_stores_a_bounded_number_of_rows_and_of_names_for_clients(browser):
    def ask(number):
        return browser.ask(consent=True, lists=[{"list": "latest", "limit": 100, "client": f"made-up-{number}"}])

    answers = [ask(number) for number in range(61)]
    assert [each.status_code for each in answers] == [200] * 60 + [429]
    browser.service.now += 60
    reports = [{"event": "displayed", "token": first_token(answers[59].json())}] * 100
    statuses = [browser.request("POST", "/v1/feedback", {"events": reports}).status_code for _ in range(61)]
    assert statuses == [200] * 60 + [429]
    assert posted(browser.site)[-1].client == "latest"
    named = select(func.count(schema.traces.c.client.distinct())).where(schema.traces.c.client.like("made-up-%"))
    eventually(lambda: stored(browser.site, named) == [30], seconds=60)


def test_each_address_has_a_rate_limit(browser):
    def ask(address, lists):
        return browser.ask({"X-Forwarded-For": address}, lists=[{"list": "latest", "limit": 1}] * lists)

    assert {ask("192.0.2.1", 12).status_code for _ in range(50)} == {200}
    refusal = ask("198.51.100.9, 192.0.2.1", 1)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "60")
    assert ask("192.0.2.2", 1).is_success
    browser.service.now += 60
    assert ask("192.0.2.1", 1).is_success


def test_an_item_with_no_link_takes_no_place_in_a_browsers_list(browser):
    urls = {"no-url": None, "script": "javascript:x()", "relative": "/a:b", "whole": "HTTPS://example.org/whole"}
    for day, (item_id, url) in enumerate(urls.items()):
        browser.service.set(
            "items", item_id, title=item_id, url=url, categories=["L"], published=f"2025-01-{9 - day:02}"
        )
    wanted = [{"list": "latest", "limit": 2, "category": ["L"]}]
    assert ids(browser.ask(lists=wanted).json()) == ["relative", "whole"]
    assert ids(browser.service.client.post("/v1/lists", json={"lists": wanted}).json()) == ["no-url", "script"]
    browser.service.set("items", "no-url", "PATCH", url="https://example.org/at-last")
    assert ids(browser.ask(lists=wanted).json()) == ["no-url", "relative"]


def test_the_key_gets_and_probes_no_column_that_is_not_listed(browser):
    header, *rows = (Path(__file__).parents[1] / "ingest/cases/draft-status/items.csv").read_text().split("\n")[:4]
    for row in rows:
        item = dict(zip(header.split(","), row.split(","), strict=True))
        browser.service.set("items", item.pop("item_id"), url="/post", published="2026-01-01T00:00:30Z", **item)
    latest = {"list": "latest", "limit": 3}
    assert "post_password" in browser.service.client.post("/v1/lists", json={"lists": [latest]}).text
    answer = browser.ask(lists=[latest])
    assert "Members only" in answer.text
    assert "post_" not in answer.text
    probe = [latest | {"where": "post_password LIKE 'e%'"}]
    assert ids(browser.service.client.post("/v1/lists", json={"lists": probe}).json()) == ["3"]
    assert browser.ask(lists=probe).status_code == 403
    assert browser.request("POST", "/v1/lists?where=true", {"lists": [latest]}).status_code == 400

    browser.site.configure('[browser]\ncolumns = ["title", "metadata.post_status"]\n')
    eventually(lambda: "post_status" in browser.ask(lists=[latest]).text, seconds=20)
    cards = [each["resource"] for each in browser.ask(lists=[latest]).json()["lists"][0]["recommendations"]]
    assert {"id": "3", "title": "Members only", "metadata": {"post_status": "publish"}} in cards
    assert browser.ask(lists=[latest | {"category": ["Sport"]}]).status_code == 403


def test_most_read_can_have_a_window(released):
    with worker_for(released) as browser:
        service = browser.service
        service.now += 40 * DAY
        first, second, third = service.ids("popular", limit=3)
        for item_id, readers, hours in [(second, 4, 30), (third, 3, 5), (first, 2, 0)]:
            for reader in range(readers):
                service.post(f"reader-of-{item_id}-{reader}", [item_id, item_id])
            service.now += hours * 3600
        charts = {"hour": [first], "day": [third, first], "week": [second, third, first]}
        for window, chart in charts.items():
            assert service.ids("popular", window=window) == chart
            assert ids(browser.ask(lists=[{"list": "popular", "window": window}]).json()) == chart
        service.now += 3600
        assert service.ids("popular", window="hour") == []
        assert "takes a `window`" in browser.ask(lists=[{"list": "latest", "window": "day"}]).json()["detail"]
        assert {
            service.client.get(f"/v1/{path}").status_code for path in ("popular?window=x", "latest?window=day")
        } == {400}


def test_scripts_are_served_zipped_or_plain_and_no_other_file_is(browser):
    get = browser.service.client.get
    for path in ("/widget.js", "/static/lists.js", "/static/swagger-ui-bundle.js"):
        zipped, plain = (get(path, headers={"Accept-Encoding": each}) for each in ("gzip", "identity"))
        assert [each.headers.get("Content-Encoding") for each in (zipped, plain)] == ["gzip", None]
        assert (zipped.content, zipped.headers["Content-Type"].split(";")[0]) == (plain.content, "text/javascript")
    assert get("/static/..%2Fapp.py").status_code == 404


def test_a_busy_worker_reuses_strangers_lists_until_something_must_change(released, monkeypatch):
    monkeypatch.setattr(shared_pages, "FRESH_A_SECOND", 0)
    with worker_for(released) as browser:
        service = browser.service

        def page(**body):
            return ids(browser.ask(lists=[{"list": "popular", "window": "hour", "limit": 5}], **body).json())

        def read(item, readers):
            for number in range(readers):
                service.post(f"reader of {item} {number}", [item])

        items = [f"story{number}" for number in range(8)]
        for item in items:
            service.set("items", item, title=item, url=f"{ORIGIN}/{item}")
        for place, item in enumerate(items[:6]):
            read(item, 12 - place)
        assert page() == items[:5]

        read(items[6], 20)
        assert page() == items[:5]
        assert page(exclude=[items[0]]) == [items[6], *items[1:5]]
        member = browser.token_of(f"reader of {items[1]} 0")
        assert page(consent=True, member_token=member) == [items[6], items[0], *items[2:5]]
        service.now += shared_pages.KEPT_SECONDS
        assert page() == [items[6], *items[:4]]

        service.set("items", items[6], "PATCH", hidden=True)
        assert page() == items[:5]
        service.set("rules", "now", action="exclude", where=f"item_id = '{items[0]}'")
        soon = datetime.fromtimestamp(service.now + 1, UTC).isoformat()
        service.set("rules", "soon", action="exclude", where=f"item_id = '{items[1]}'", **{"from": soon})
        assert page() == items[1:6]
        service.now += 1
        assert page()[:4] == items[2:6]

        read(items[7], 20)
        assert page()[:4] == items[2:6]
        service.client.delete("/v1/users/somebody").raise_for_status()
        assert page() == [items[7], *items[2:6]]
