"""The widget in Chromium, on the demo's site, which is another origin."""

from dataclasses import replace
from unittest.mock import patch

import pytest
from playwright.sync_api import expect

from cli.demo_site import Publisher, with_pages
from cli.processes import free_port
from tests.helpers.browser import browser_page
from tests.helpers.readers import events, served
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow

AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
FETCH = """async ([url, key, method, body]) => {
    const headers = {Authorization: `Bearer ${key}`, "Content-Type": "application/json"};
    return fetch(url, {method, headers, body: body && JSON.stringify(body)}).then((got) => got.status, () => "blocked");
}"""
LAYOUT_SHIFT = """async () => {
    for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
    const observer = new PerformanceObserver(() => {});
    observer.observe({type: "layout-shift", buffered: true});
    return observer.takeRecords().reduce((sum, {value}) => sum + value, 0);
}"""


def new_origin():
    return f"http://127.0.0.1:{free_port('127.0.0.1', 0)}"


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    with served(released_once.copy(tmp_path_factory.mktemp("widget"))) as service:
        yield service


@pytest.fixture(scope="module")
def publisher(service, library):
    items = with_pages(library.items, origin := new_origin())
    service.api.patch("/v1/items", json=items.select("item_id", "url", "image").to_dicts()).raise_for_status()
    key = service.site("keys", "create", "--scope", "browser", "--origin", origin).out.strip()
    publisher = Publisher(origin, items, "ada", service.url, key, service.site.key("write"))
    with publisher.serving():
        yield publisher


@pytest.fixture(scope="module")
def browser():
    with browser_page() as first:
        yield first.context.browser


@pytest.fixture
def page(browser):
    problems, screen = [], {"width": 1200, "height": 1000}
    with browser.new_context(user_agent=AGENT, viewport=screen, timezone_id="America/Los_Angeles") as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.calls = []
        page.on("request", lambda sent: sent.method == "POST" and page.calls.append(sent.url.rpartition("/")[2]))
        yield page
    assert not problems


def links(page, lists=3):
    page.locator("suggestry-list[state=ready]").nth(lists - 1).wait_for()
    return page.locator("suggestry-list").get_by_role("link")


def open_with(page, publisher, body, attributes=""):
    """Open a page of the publisher's that has this body, and the key in the script's address."""
    html = f"""<!doctype html><html lang="en-GB" {attributes}><meta charset="utf-8">
        <script src="{publisher.api}/widget.js?key={publisher.browser_key}"></script>
        <body style="max-width: 68rem; margin: auto; padding: 1rem; font: 1rem/1.5 system-ui">{body}"""
    with patch.object(Publisher, "page", return_value=html):
        page.goto(publisher.origin)


def hrefs(page, element):
    return page.locator(f"{element} a").evaluate_all("links => links.map((link) => link.href)")


def stored(page):
    return page.evaluate("({...localStorage})")


def test_from_a_first_visit_through_a_click_and_a_sign_in_to_the_report(service, publisher, page):
    page.goto(publisher.origin)
    assert len(set(links(page).evaluate_all("links => links.map((link) => link.href)"))) == 12
    assert (page.calls, stored(page), page.context.cookies()) == (["lists"], {}, [])

    with page.expect_response(lambda got: "in_view" in (got.request.post_data or "")):
        page.get_by_role("button", name="Yes").click()
    assert list(stored(page)) == ["suggestry-visitor"]
    with page.expect_response(lambda got: '"view"' in (got.request.post_data or "")):
        links(page).first.press("Enter")
    read = publisher.items.filter(url=page.url)["item_id"].item()
    assert page.url not in links(page, 2).evaluate_all("links => links.map((link) => link.href)")
    assert read in service_ids(service, "ada")

    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
    links(page, 2)
    assert list(stored(page)) == ["suggestry-member"]
    assert read not in service_ids(service, "ada")

    def front_page():
        rows = service.site("report", "--by", "client", "--json").json["by"]["client"]
        return next((row for row in rows if row["client"] == "for-you" and row["clicks"]), None)

    counts = eventually(front_page, seconds=60)
    assert (counts["served"], counts["displayed"], counts["in_view"], counts["clicks"]) == (4, 4, 4, 1)


def service_ids(service, user_id):
    found = service.api.get(f"/v1/users/{user_id}/recommendations", params={"limit": 100}).json()
    return [each["resource"]["id"] for each in found["recommendations"]]


def test_a_refusal_or_global_privacy_control_leaves_nothing_stored(publisher, page):
    page.goto(publisher.origin)
    with page.expect_response("**/feedback"):
        page.get_by_role("button", name="Yes").click()
    page.get_by_role("button", name="Stop remembering").click()
    assert stored(page) == {}

    page.add_init_script("navigator.globalPrivacyControl = true")
    page.evaluate("document.cookie = 'demo_consent=granted'")
    with page.expect_request("**/lists") as asked:
        page.reload()
    links(page)
    assert stored(page) == {}
    assert "consent" not in asked.value.post_data_json


def reported_by_click(page):
    """The events that a click on the first link sends. The page stays where it is."""
    return page.evaluate("""() => {
        const sent = [], fetched = window.fetch;
        window.fetch = (url, options) => (sent.push(...JSON.parse(options.body).events), fetched(url, options));
        const link = document.querySelector("suggestry-list").shadowRoot.querySelector("a");
        link.dispatchEvent(new MouseEvent("auxclick", {button: 1}));
        window.fetch = fetched;
        return sent.map(({event}) => event);
    }""")


@pytest.mark.parametrize(("start", "end"), [([], "Stop remembering"), (["Sign in"], "Sign out")])
def test_another_tab_stops_reporting_after_a_withdrawal_or_a_sign_out(publisher, page, start, end):
    page.goto(publisher.origin)
    for button in ("Yes", *start):
        with page.expect_response("**/feedback"):
            page.get_by_role("button", name=button).click()
    page.get_by_role("button", name=end).wait_for()
    links(page)
    other = page.context.new_page()
    other.goto(publisher.origin)
    links(other)
    assert "click" in reported_by_click(page)

    with other.expect_response("**/lists"):
        other.get_by_role("button", name=end).click()
    eventually(lambda: "click" not in reported_by_click(page), seconds=30)
    with page.expect_request("**/lists") as asked:
        page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    assert "consent" not in asked.value.post_data_json


def test_a_finish_is_reported_once_at_the_end_or_after_a_long_stay_and_a_conversion_on_a_call(service, publisher, page):
    def open_article(number):
        url = publisher.items.filter(hidden=False)["url"][number]
        page.goto(url)
        links(page, 2)
        page.add_style_tag(content="article { min-height: 5000px }")
        page.evaluate("""() => {
            const fetched = window.fetch;
            window.sent = [];
            window.fetch = (url, call) => (sent.push(...JSON.parse(call.body).events ?? []), fetched(url, call));
        }""")
        return publisher.items.filter(url=url)["item_id"].item()

    def consent():
        token = service.api.post("/v1/users/fin/token").json()["token"]
        with page.expect_response(lambda got: '"view"' in (got.request.post_data or "")):
            page.evaluate(
                "(attributes) => void Object.assign(document.documentElement.dataset, attributes)",
                {"suggestryConsent": "granted", "suggestryMember": token},
            )

    def sent_after(seconds):
        page.clock.run_for(seconds * 1000)
        return [each["event"] for each in page.evaluate("sent") if each["event"] in ("finish", "convert")]

    page.clock.install()
    first = open_article(0)
    page.evaluate("suggestry.convert()")
    assert sent_after(70) == []
    consent()
    assert sent_after(10) == ["convert"]
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert sent_after(2) == sent_after(70) == ["convert", "finish"]
    eventually(lambda: events(service.site, "fin", "finish"), seconds=30)

    second = open_article(1)
    consent()
    assert sent_after(70) == ["finish"]
    eventually(lambda: len(events(service.site, "fin", "finish")) == 2, seconds=30)
    assert [each.item_id for each in events(service.site, "fin", "finish")] == [first, second]
    assert len(events(service.site, "fin", "convert")) == 1


def test_a_page_cannot_misuse_the_key(publisher, page):
    def status(method, path, body=None):
        return page.evaluate(FETCH, [f"{publisher.api}/v1/{path}", publisher.browser_key, method, body])

    page.goto(publisher.origin)
    assert status("POST", "lists", {"lists": []}) == 200
    assert status("POST", "lists", {"lists": [], "user_id": "reader-0001"}) == 403
    assert status("POST", "lists", {"lists": [], "consent": True, "member_token": "reader-0001"}) == 403
    assert status("POST", "lists", {"lists": [{"list": "latest", "where": "synthetic = 'true'"}]}) == 403
    assert status("POST", "feedback", {"events": [{"event": "click", "token": "made-up"}]}) == 403
    assert status("GET", "users/reader-0001/recommendations") == "blocked"
    assert status("PUT", "items/1", {"title": "Changed"}) == status("POST", "users/ada/token") == "blocked"
    with (elsewhere := replace(publisher, origin=new_origin())).serving():
        page.goto(elsewhere.origin)
        assert status("POST", "lists", {"lists": []}) == "blocked"


def test_an_items_text_stays_text(service, publisher, page):
    title, when = "<img src=x onerror=alert(1)>", "2026-01-01T00:00:00Z"
    service.put("/v1/items/marked", title=title, url=f"{publisher.origin}/marked", published=when, categories=["Odd"])
    service.put("/v1/items/script", title="A script", url="javascript:alert(1)", published=when, categories=["Odd"])
    page.goto(publisher.origin)
    links(page)
    page.evaluate("""document.body.innerHTML = '<suggestry-list list="latest" category="Odd"></suggestry-list>'""")
    expect(links(page, 1)).to_have_text([title])


def test_the_page_is_unharmed_when_the_service_fails(publisher, page):
    page.route("**/v1/lists", lambda route: route.abort())
    page.goto(publisher.items.filter(hidden=False)["url"][0])
    page.locator("suggestry-list[state=empty]").nth(1).wait_for(state="attached")
    expect(page.locator("suggestry-list").first).to_be_hidden()
    expect(page.get_by_role("heading")).to_have_count(1)


def test_a_bad_attribute_empties_only_its_own_list(publisher, page):
    bad = ['list="trendng"', 'limit="four"', 'limit="5000"', 'max-age-days="-1"', 'max-age-days="a week"']
    named = []
    page.on("console", lambda message: message.type == "warning" and named.append(message.text))
    elements = "".join(f"<suggestry-list {each}></suggestry-list>" for each in ["", *bad, 'list="popular"'])
    open_with(page, publisher, elements, 'data-suggestry-consent="granted"')
    assert len(set(links(page, 2).evaluate_all("links => links.map((link) => link.href)"))) == 8
    expect(page.locator("suggestry-list[state=empty]")).to_have_count(len(bad))
    assert len(named) == len(bad)
    assert "trendng" in named[0]


def test_a_date_with_no_time_is_the_same_day_west_of_greenwich(service, publisher, page):
    for name, when in {"day": "2025-01-01", "moment": "2025-01-01T03:00:00Z"}.items():
        service.put(f"/v1/items/{name}", title=name, url=f"{publisher.origin}/{name}", published=when, categories=["D"])
    open_with(page, publisher, '<suggestry-list list="latest" category="D"></suggestry-list>')
    links(page, 1)
    expect(page.locator(".details")).to_have_text(["31 Dec 2024", "1 Jan 2025"])


def test_a_hidden_element_chooses_last_and_is_displayed_only_once_it_shows(publisher, page):
    shown = '<suggestry-list list="latest" id="shown" limit="2"></suggestry-list>'
    open_with(page, publisher, shown)
    links(page, 1)
    best = hrefs(page, "#shown")
    menu = '<nav style="display: none"><suggestry-list list="latest" limit="3"></suggestry-list></nav>'

    def displayed(act):
        with page.expect_request(lambda sent: "displayed" in (sent.post_data or "")) as sent:
            act()
        return sent.value.post_data.count('"displayed"')

    assert displayed(lambda: open_with(page, publisher, menu + shown, 'data-suggestry-consent="granted"')) == 2
    assert hrefs(page, "#shown") == best
    assert displayed(lambda: page.evaluate("document.querySelector('nav').style.display = ''")) == 3


@pytest.mark.parametrize("screen", [{"width": 1200, "height": 800}, {"width": 390, "height": 800}], ids=str)
def test_a_list_above_the_text_hardly_shifts_it(publisher, page, screen):
    page.set_viewport_size(screen)
    held, text = [], "<p>" + "The article's own text, which the reader has begun. " * 200
    page.route("**/v1/lists", lambda route: held.append(route))
    for layout, columns in [("cards", None), ("rows", None), ("numbered", None), ("cards", ("title", "url"))]:
        with page.expect_request("**/v1/lists"):
            open_with(page, publisher, f'<suggestry-list layout="{layout}"></suggestry-list>{text}')
        page.evaluate(LAYOUT_SHIFT)  # The text is painted before the list arrives.
        answer = (route := held.pop()).fetch()
        found = answer.json()
        for entry in found["lists"][0]["recommendations"] if columns else ():
            entry["resource"] = {name: entry["resource"][name] for name in columns}
        route.fulfill(response=answer, json=found)
        links(page, 1)
        assert page.evaluate(LAYOUT_SHIFT) < 0.1


def test_lists_wait_for_a_pending_member_but_not_for_ever(service, publisher, page):
    def open_pending():
        page.calls.clear()
        pending = 'data-suggestry-consent="granted" data-suggestry-member="pending"'
        open_with(page, publisher, "<suggestry-list></suggestry-list>", pending)
        page.clock.run_for(4000)
        assert page.calls == []

    def asked_after(script, milliseconds=1):
        with page.expect_request("**/lists") as asked:
            page.evaluate(script)
            page.clock.run_for(milliseconds)
        links(page, 1)
        return asked.value.post_data_json

    page.clock.install(time=0)
    page.clock.pause_at(1000)
    not_a_member = "delete document.documentElement.dataset.suggestryMember"
    open_pending()
    asked_after(not_a_member)
    visitor = stored(page)["suggestry-visitor"]
    open_pending()
    assert asked_after(not_a_member)["visitor_token"] == visitor
    open_pending()
    assert "consent" not in asked_after("null", 1100)
    open_pending()
    token = service.api.post("/v1/users/late/token").json()["token"]
    assert asked_after(f"document.documentElement.dataset.suggestryMember = '{token}'")["member_token"] == token


def test_an_empty_list_keeps_no_room_and_most_read_takes_a_window(service, publisher, page):
    read = publisher.items.filter(hidden=False).row(-1, named=True)
    views = [{"user_id": f"today-{each}", "item_id": read["item_id"], "event": "view"} for each in range(20)]
    service.api.post("/v1/events", json=views).raise_for_status()
    lists = '<suggestry-list list="related"></suggestry-list><suggestry-list list="popular" window="hour">'
    open_with(page, publisher, lists)
    expect(links(page, 1).first).to_have_text(read["title"])
    expect(page.locator("[list=related][state=empty]")).to_be_attached()
    assert page.locator("[list=related]").bounding_box() is None
