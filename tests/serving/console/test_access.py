"""Who may open the console, where each visitor starts, and what a wrong address gives."""

import pytest

from suggestry.delivery.portal.links import Links
from tests.helpers.console import signed_in
from tests.helpers.readers import attributes
from tests.helpers.service import in_process

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


@pytest.fixture(scope="module")
def running(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("access"))
    with in_process(site) as service:
        service.site, service.client.follow_redirects = site, False
        del service.client.headers["Authorization"]
        yield service


@pytest.fixture
def service(running):
    running.client.cookies.clear()
    return running


def follow_link(service, user_id=None):
    links = Links.of(service.site.home, lambda: service.now)
    link = links.to_portal(user_id) if user_id else links.for_admin()
    return service.client.get(link.removeprefix(links.settings.base_url))


def test_the_root_leads_each_visitor_to_their_first_page(service):
    def start(**headers):
        return service.client.get("/", headers=headers).headers["location"]

    assert (start(), start(**BROWSER)) == ("/schema", "/sign-in")
    assert follow_link(service, "reader-0001").headers["location"] == start() == "/portal"
    assert follow_link(service).headers["location"] == start() == "/console"
    signed_in(service, service.site.key("editor"))
    assert start() == "/console/rules"


@pytest.mark.parametrize("path", ["/nowhere", "/console/nowhere", "/v1/nowhere"])
def test_a_wrong_address_is_a_page_for_a_browser_and_a_problem_for_a_program(service, path):
    page, problem = service.client.get(path, headers=BROWSER), service.client.get(path)
    assert (page.status_code, "<h1>Page not found</h1>" in page.text) == (404, True)
    assert (problem.json()["status"], problem.headers["content-type"]) == (404, "application/problem+json")


def test_the_apis_own_refusals_are_problems_whatever_the_caller_accepts(service):
    assert service.client.get("/v1/popular", headers=BROWSER).json()["status"] == 401


def test_a_stranger_is_asked_to_sign_in_and_a_reader_is_refused(service):
    assert attributes(service.client.get("/console/readers"), "action") == ["/sign-in"]
    follow_link(service, "reader-0001")
    assert service.client.get("/console/readers").status_code == 403


@pytest.mark.parametrize(
    ("scope", "wanted", "expected"),
    [
        ("admin", "/console/readers?q=a%20b", "/console/readers?q=a%20b"),
        ("admin", "//example.org/console", "/console"),
        ("editor", "/console/rules/new?action=pin", "/console/rules/new?action=pin"),
        ("editor", "/console", "/console/rules"),
    ],
)
def test_a_sign_in_goes_on_to_the_page_that_was_wanted_if_it_is_theirs(service, scope, wanted, expected):
    entered = service.client.post("/sign-in", data={"key": service.site.key(scope), "wanted": wanted})
    assert entered.headers["location"] == expected


@pytest.mark.parametrize("scope", ["editor", "write"])
def test_an_editor_sees_nothing_about_readers(service, scope):
    editor = signed_in(service, service.site.key(scope))
    assert {editor.get(path).status_code for path in ("/readers", "/console/readers", "/console/streams")} == {403}
    assert {editor.get(path, reader="reader-0001").status_code for path in ("/portal", "/newsfeed")} == {401}
    assert service.client.get(f"/sign-in/{service.client.cookies['suggestry_pass']}").status_code == 403


def test_an_editors_key_calls_no_route_of_the_api(service):
    key = {"Authorization": f"Bearer {service.site.key('editor')}"}
    for route in ("GET /v1/users/reader-0001/recommendations", "POST /v1/users/reader-0001/links", "POST /v1/lists"):
        assert service.client.request(*route.split(), headers=key).status_code == 403


def test_a_session_ends_with_its_key_or_a_sign_out(service):
    editor = signed_in(service, key := service.site.key("editor"))
    copied = {"Cookie": f"suggestry_pass={service.client.cookies['suggestry_pass']}"}
    editor.post("/sign-out")
    assert editor.get("/console/streams").status_code == 401
    editor = signed_in(service, key)
    assert editor.get("/console/rules").status_code == 200
    assert service.client.get("/console/rules", headers=copied).status_code == 401
    service.site("keys", "revoke", key)
    assert editor.get("/console/streams").status_code == 401
    assert service.client.post("/sign-in", data={"key": service.site.key("read")}).status_code == 403
