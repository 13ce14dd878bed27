"""The readers' pages in Chromium."""

import time

import pytest
from playwright.sync_api import expect

from suggestry.delivery.portal.links import Links
from suggestry.delivery.portal.tokens import Showing
from tests.helpers.browser import browser_page
from tests.helpers.readers import attributes, events, served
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


def click_twice(page, button, outcome):
    """Twice at once, and then at the same spot after the page has answered, as a slower hand would."""
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.dblclick(*spot)
    expect(outcome).to_be_visible()
    page.mouse.click(*spot)
    page.wait_for_function("() => !document.querySelector('button[aria-busy]')")


def opinions(service, user_id):
    kinds = ("save", "remove", "dismiss", "undismiss")
    return [(each.event, each.item_id) for each in events(service.site, user_id) if each.event in kinds]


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
    expect(page.get_by_role("status")).to_contain_text("Dismissed")
    page.get_by_role("link", name="Show more").click()
    expect(titles).to_have_count(24)

    for kind, item_id in {"save": saved, "dismiss": dismissed, "share": shared, "more": None}.items():
        (event,) = reported(service, "reader-0002", kind)
        assert (event.item_id, event.trace_token) == (item_id, displayed[0].trace_token)
        assert (event.client, event.device) == ("portal", "desktop")
    assert len({each.trace_token for each in reported(service, "reader-0002", "received", 2)}) == 2


@pytest.mark.parametrize(
    ("user_id", "path", "width"), [("reader-0010", "portal", 1400), ("reader-0011", "newsfeed", 390)]
)
def test_a_double_click_dismisses_one_article_and_undo_brings_it_back(service, page, user_id, path, width):
    def is_suggested(item_id):
        found = service.api.get(f"/v1/users/{user_id}/recommendations", params={"where": f"item_id = '{item_id}'"})
        return bool(found.json()["recommendations"])

    page.set_viewport_size({"width": width, "height": 800})
    page.goto(service.link(user_id, *["--newsfeed"] * (path == "newsfeed")))
    card, item_id = page.get_by_role("article").first, reported(service, user_id, "displayed")[0].item_id
    undo, size = page.get_by_role("button", name="Undo"), card.bounding_box()["height"]
    click_twice(page, card.get_by_role("button", name="Dismiss"), undo)
    assert (card.bounding_box()["height"], is_suggested(item_id)) == (size, False)
    click_twice(page, undo, card.locator(".reason"))
    assert opinions(service, user_id) == [("dismiss", item_id), ("undismiss", item_id)]
    assert is_suggested(item_id)


def test_a_double_tap_follows_one_person_who_can_be_found_and_unfollowed(service, page):
    def followed():
        with service.visitor() as visitor:
            visitor.get(service.link("jo"))
            return attributes(visitor.get("/following"), 'class="change" name="unfollow" value')

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(service.link("jo", "--newsfeed"))
    follow, undo = page.get_by_role("button", name="Follow").first, page.get_by_role("button", name="Undo")
    name = follow.get_attribute("value")
    click_twice(page, follow, undo)
    assert followed() == [name]
    click_twice(page, undo, page.get_by_text(f"You no longer follow {name}"))
    assert followed() == []
    follow.click()
    expect(undo).to_be_focused()

    page.get_by_role("link", name="Following").click()
    click_twice(page, page.get_by_role("button", name=f"Unfollow {name}"), undo)
    assert followed() == []
    undo.click()
    expect(undo).to_be_hidden()
    assert followed() == [name]


def test_a_reader_finds_what_they_saved_and_can_remove_it(service, page):
    page.goto(service.link("kit"))
    cards, undo = page.get_by_role("article"), page.get_by_role("button", name="Undo")
    titles = cards.get_by_role("heading").all_inner_texts()[:2]
    for card in cards.all()[:2]:
        click_twice(page, card.get_by_role("button", name="Save"), card.get_by_role("button", name="Saved"))
    page.get_by_role("link", name="Saved", exact=True).click()
    expect(cards.get_by_role("heading")).to_have_text(titles[::-1])
    click_twice(page, cards.first.get_by_role("button", name="Remove"), undo)
    undo.click()
    expect(undo).to_be_hidden()
    click_twice(page, cards.last.get_by_role("button", name="Remove"), undo)
    page.reload()
    expect(cards.get_by_role("heading")).to_have_text(titles[1:])
    assert [kind for kind, _ in opinions(service, "kit")] == ["save", "save", "remove", "save", "remove"]


def test_every_notification_can_be_seen_with_its_names(service, page):
    popular = [each["resource"]["id"] for each in service.api.get("/v1/popular?limit=4").json()["recommendations"]]
    for friend in ("mo", "nat"):
        service.put(f"/v1/users/lou/follows/{friend}")
    for friend in ("mo", "nat"):
        service.api.post("/v1/events", json=[{"user_id": friend, "item_id": each, "event": "like"} for each in popular])
        service.put(f"/v1/users/{friend}/follows/oz")
    page.goto(service.link("lou", "--newsfeed"))
    expect(page.get_by_role("complementary").get_by_text("mo and nat, whom you follow")).to_have_count(3)
    page.get_by_role("link", name="See all notifications").click()
    expect(page.get_by_text("mo and nat, whom you follow, liked this")).to_have_count(4)
    service.put("/v1/users/lou/follows/pia")
    service.api.post("/v1/events", json=[{"user_id": "pia", "item_id": popular[0], "event": "share"}])
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(page.get_by_text("mo, nat and pia, whom you follow, liked or shared this")).to_be_visible()
    expect(page.get_by_text("mo and nat, whom you follow, started following them")).to_be_visible()
    page.get_by_role("button", name="Follow oz").click()
    expect(page.get_by_role("status")).to_have_text("You now follow oz.")


def test_interests_say_when_nothing_matches_and_when_there_are_ten(service, page, library):
    service.put("/v1/users/pat", interests=(topics := library.items["tags"].explode().unique().sort()[:9].to_list()))
    page.goto(service.link("pat"))
    box = page.get_by_label("Add an interest")
    expect(page.get_by_text("No article matches")).to_be_hidden()
    box.fill("xylophonics")
    box.press("Enter")
    expect(page.get_by_text("No article matches “xylophonics” yet")).to_be_visible()
    expect(page.get_by_text("Remove one to add another")).to_be_visible()
    expect(box).to_be_disabled()

    for topic in topics[:2]:
        click_twice(page, page.get_by_role("button", name=f"Remove {topic}"), page.get_by_text(f"Removed “{topic}”"))
    expect(page.get_by_role("button", name="Remove")).to_have_count(8)
    expect(box).to_be_enabled()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="Remove")).to_have_count(9)


@pytest.mark.parametrize("width", [1400, 390])
def test_a_new_interests_matches_come_first_on_the_page_that_confirms_it(service, page, width):
    titles = {"Basalt from a young volcano", "Volcano monitoring by satellite", "How a volcano cools the planet"}
    for number, title in enumerate(sorted(titles)):
        service.put(f"/v1/items/volcano-{number}", title=title, published="2020-01-01")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(service.link(f"reader-00{width // 100 + 20}"))
    page.get_by_label("Add an interest").fill("volcano")
    page.get_by_role("button", name="Add").click()
    expect(page.get_by_text("Added “volcano”")).to_be_visible()
    expect(headings := page.locator("article h2")).to_have_count(12)
    assert set(headings.all_inner_texts()[:3]) == titles


@pytest.mark.parametrize("width", [1400, 390])
def test_a_refused_link_says_what_to_do_instead(service, page, width):
    service.site.configure(f'[mail]\npublic_url = "{service.url}"\nsender = "The Library <post@example.org>"')
    old = Links.of(service.site.home, lambda: time.time() - 400 * 86_400).for_reader("reader-0009")
    page.set_viewport_size({"width": width, "height": 800})
    for link in (old.portal, old.portal_from_mail[:-20], f"{service.url}/read/cut-short"):
        assert page.goto(link).status == 403
        expect(page.get_by_text("For one that works, open your latest e-mail")).to_be_visible()
    assert page.goto(old.unsubscribe).status == 403
    expect(page.get_by_text("Use the Unsubscribe link")).to_be_visible()
    address = page.get_by_role("link", name="post@example.org")
    expect(address).to_have_attribute("href", "mailto:post@example.org?subject=Unsubscribe")
    assert page.evaluate("document.documentElement.scrollWidth") == width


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
    last_year = Links.of(service.site.home, lambda: time.time() - 400 * 86_400).for_reader("reader-0008")
    without_scripts = page.context.browser.new_context(java_script_enabled=False).new_page()
    for each, own in [(without_scripts, links), (page, last_year), (page, links)]:
        assert not events(service.site, "reader-0008")
        each.goto(own.to_item(Showing("reader-0008", token, "email", None, "near")), wait_until="commit")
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
    expect(page.get_by_role("button", name="Undo")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Dismiss").first).to_be_focused()
    page.get_by_role("link", name="Show more").press("Enter")
    expect(page.locator("article h2 a").nth(12)).to_be_focused()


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
    service.put(f"/v1/users/reader-0006/follows/{'w' * 100}")
    page.goto(service.link("reader-0006"))
    for path in ("/portal", "/newsfeed", "/notifications", "/saved", "/following", "/sign-in"):
        page.goto(service.url + path)
        for width in (320, 390, 460, 850):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
