"""The portal and the newsfeed in Chromium."""

import pytest
from playwright.sync_api import expect

from suggestry.clients.links import Links
from suggestry.clients.tokens import Showing
from tests.helpers.browser import browser_page
from tests.helpers.readers import events, served
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    with served(released_once.copy(tmp_path_factory.mktemp("browser"))) as service:
        yield service


@pytest.fixture
def page(service):
    """It must ask no other host for anything, and break neither its script nor its policy."""
    problems = []
    with browser_page() as page:
        page.on("request", lambda request: request.url.startswith(service.url) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


def reported(service, user_id, kind, at_least=1):
    return eventually(lambda: len(found := events(service.site, user_id, kind)) >= at_least and found, seconds=20)


def test_a_reader_uses_the_portal(service, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(service.link("reader-0002"))
    cards, titles = page.get_by_role("article"), page.locator("article h2")
    displayed = reported(service, "reader-0002", "displayed", 12)
    assert len(reported(service, "reader-0002", "in_view")) < len(displayed) == 12
    saved, dismissed, copied, shared = (each.item_id for each in displayed[:4])

    cards.nth(0).get_by_role("button", name="Save").click()
    expect(cards.nth(0).get_by_role("button", name="Saved")).to_be_disabled()
    cards.nth(2).get_by_role("button", name="Share").click()
    expect(page.get_by_role("status")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"https://example.org/papers/{copied}"
    page.evaluate("() => { navigator.share = async () => {} }")
    cards.nth(3).get_by_role("button", name="Share").click()
    expect(page.get_by_role("status")).to_contain_text("People who follow you")
    cards.nth(1).get_by_role("button", name="Dismiss").click()
    expect(cards).to_have_count(11)
    page.get_by_role("link", name="Show more").click()
    expect(titles).to_have_count(23)

    for kind, item_id in {"save": saved, "dismiss": dismissed, "share": shared, "more": None}.items():
        (event,) = reported(service, "reader-0002", kind)
        assert (event.item_id, event.trace_token) == (item_id, displayed[0].trace_token)
        assert (event.client, event.device) == ("portal", "desktop")
    assert len({each.trace_token for each in reported(service, "reader-0002", "received", 2)}) == 2


def test_an_admin_only_looks(service, page):
    page.goto(service.link("--admin") + "?to=readers")
    page.get_by_role("link", name="reader-0007").click()
    expect(page.get_by_role("button", name="Save").first).to_be_disabled()
    page.get_by_role("link", name="Show more").click()
    expect(page.get_by_role("article")).to_have_count(24)
    assert not events(service.site, "reader-0007")


def test_a_digests_links_take_a_reader_straight_there(service, page):
    service.put("/v1/items/near", title="Near", url=(url := f"{service.url}/health?a=1&b=2"))
    token = service.api.get("/v1/users/reader-0008/recommendations").json()["trace_token"]
    links = Links.of(service.site.home).for_reader("reader-0008")
    link = links.to_item(Showing("reader-0008", token, "email", None, "near"))
    without_scripts = page.context.browser.new_context(java_script_enabled=False).new_page()
    for each in (without_scripts, page):
        assert not events(service.site, "reader-0008")
        each.goto(link, wait_until="commit")
        each.wait_for_url(url)
    (click,) = reported(service, "reader-0008", "click")
    assert (click.item_id, click.client, click.device) == ("near", "email", "desktop")
    page.goto(links.portal_from_mail, wait_until="commit")
    page.wait_for_url("**/portal")
    expect(page.get_by_role("article")).to_have_count(12)


def test_the_portal_works_by_keyboard(service, page):
    page.goto(service.link("reader-0003"))
    page.get_by_label("Add an interest").fill("tidal marshes")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Remove tidal marshes")).to_be_visible()

    page.locator("article h2 a").first.focus()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("article")).to_have_count(11)
    expect(page.locator("article h2 a").first).to_be_focused()
    page.get_by_role("link", name="Show more").press("Enter")
    expect(page.locator("article h2 a").nth(11)).to_be_focused()


def test_an_action_that_fails_says_so_and_can_be_tried_again(service, page):
    page.goto(service.link("reader-0004"))
    save = page.get_by_role("button", name="Save").first
    page.context.set_offline(True)
    save.click()
    expect(page.get_by_role("status")).to_contain_text("Try again")
    page.context.set_offline(False)
    save.click()
    expect(save).to_have_text("Saved")


def test_the_newsfeed_scrolls_to_its_end_with_no_repeat(service, page):
    page.goto(service.link("reader-0005", "--newsfeed"))
    end = page.get_by_text("That is everything for now.")
    eventually(lambda: page.keyboard.press("End") or end.count(), seconds=60)
    shown = page.get_by_role("article").count()
    displayed = reported(service, "reader-0005", "displayed", shown)
    assert len({each.item_id for each in displayed}) == shown > 100
    assert {each.client for each in displayed + reported(service, "reader-0005", "more")} == {"newsfeed"}


def test_no_page_is_wider_than_a_phone(service, page):
    service.put("/v1/users/reader-0006", interests=["w" * 100])
    page.goto(service.link("--admin"))
    for width in (320, 390, 460):
        page.set_viewport_size({"width": width, "height": 700})
        for path in ("/readers", "/portal?reader=reader-0006", "/newsfeed?reader=reader-0006", "/sign-in"):
            page.goto(service.url + path)
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
