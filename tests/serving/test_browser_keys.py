"""A browser's key, and the route for all of a page's lists."""

from ipaddress import ip_network
from pathlib import Path

import pytest
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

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


@pytest.fixture(scope="module")
def running(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("keys"))
    with in_process(site) as service:
        service.client.app = ProxyHeadersMiddleware(service.client.app, "testclient")  # As `serve` does.
        yield Browser(site, service)


@pytest.fixture
def browser(running):
    """At an address of its own, so that no test uses up another's limits."""
    running.service.client.headers["X-Forwarded-For"] = str(next(ADDRESSES))
    return running


def ids(answer):
    return [entry["resource"]["id"] for each in answer["lists"] for entry in each["recommendations"]]


def first_token(answer):
    return answer["lists"][0]["recommendations"][0]["token"]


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
    assert browser.report("save", item).status_code == 400
    assert browser.visit(item_id="made-up")["view_token"] is None
    assert browser.request("GET", f"/read/{item}").status_code == 403
    assert [browser.report("click", item).json()["duplicates"] for _ in range(2)] == [0, 1]
    assert browser.report("view", view, **{"User-Agent": "Googlebot/2.1"}).json()["crawlers"] == 1


@pytest.mark.parametrize(("consent", "headers"), [(False, {}), (True, {"Sec-GPC": "1"})])
def test_nobody_is_followed_without_consent(browser, consent, headers):
    alone = browser.ask(item_id=(item := ids(browser.visit())[0])).json()
    answer = browser.ask(headers, item_id=item, consent=consent, member_token=browser.token_of("reader-0004")).json()
    assert answer == alone
    assert (answer["visitor_token"], answer["view_token"], first_token(answer)) == (None, None, None)


def test_many_visitors_from_one_address_count_as_few(browser):
    item = browser.service.ids("latest", limit=50)[-1]

    def counted(address, **who):
        token = browser.visit(lists=[], item_id=item, **who)["view_token"]
        return browser.report("view", token, **{"X-Forwarded-For": address}).json()["accepted"]

    assert sum(counted(f"10.0.0.{number}, 2001:db8::{number}") for number in range(8)) == 3
    assert counted("2001:db8::1", member_token=browser.token_of("reader-0005")) == counted("192.0.2.7") == 1


def test_each_address_has_a_rate_limit(browser):
    def ask(address, lists):
        return browser.ask({"X-Forwarded-For": address}, lists=[{"list": "latest", "limit": 1}] * lists)

    assert {ask("192.0.2.1", 12).status_code for _ in range(50)} == {200}
    refusal = ask("198.51.100.9, 192.0.2.1", 1)
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "60")
    assert ask("192.0.2.2", 1).is_success
    browser.service.now += 60
    assert ask("192.0.2.1", 1).is_success


def test_the_key_gets_and_probes_no_column_that_is_not_listed(browser):
    header, *rows = (Path(__file__).parents[1] / "ingest/cases/draft-status/items.csv").read_text().split("\n")[:4]
    for row in rows:
        item = dict(zip(header.split(","), row.split(","), strict=True))
        browser.service.set("items", item.pop("item_id"), published="2026-01-01T00:00:30Z", **item)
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
