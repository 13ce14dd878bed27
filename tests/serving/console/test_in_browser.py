"""The console's jobs in Chromium. They share one server, which has the demo's traffic, and one browser."""

import signal
import time
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from cli.demo_traffic import EXPERIMENT, simulate_traffic
from suggestry.data.synthetic.site import generate_site
from tests.helpers.browser import browser_page
from tests.helpers.console import assert_fits_a_phone, console_page
from tests.helpers.readers import served
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow

BUSY_CLIENT = "synthetic-home"
QUERY = """
ratings = { operator = "events" }
probes = { operator = "sql", input = "ratings", sql = "SELECT * FROM input WHERE device = 'probe'" }
split = { operator = "extract_test_data", input = "probes" }
model = { operator = "train_model", input = "split.learning" }
tested = { operator = "predict_rating", input = "split.test", model = "model" }
error = { operator = "test_prediction", input = "tested", every = 10 }
plot = { operator = "dashboard", input = "error" }
"""


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("console"))
    (site.path / "query.toml").write_text(QUERY)
    site.configure('[streams.queries]\ntaste = "query.toml"\n')
    simulate_traffic(site.home, generate_site(users=200, items=200, events=100, days=5), until=time.time())
    with served(site) as service:
        yield service


@pytest.fixture(scope="module")
def browser(service):
    with browser_page() as blank:
        yield blank.context.browser


def listed(service, client):
    found = service.api.get("/v1/popular", params={"client": client, "limit": 20}).json()
    return [entry["resource"] for entry in found["recommendations"]]


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_an_editor_signs_in_pins_an_article_in_their_own_time_zone_and_ends_the_pin(service, browser):
    article = listed(service, "home")[15]
    with console_page(browser, service, timezone_id="Asia/Tokyo") as page:
        page.context.clear_cookies()
        page.goto("/")
        page.get_by_label("sign in with a key").fill(service.site.key("editor"))
        press(page, "Sign in")
        expect(page.get_by_role("navigation", name="Console").get_by_role("link")).to_have_text(["Rules"])

        page.get_by_role("link", name="Pin an article").click()
        page.get_by_role("searchbox").fill(article["title"].lower())
        page.keyboard.press("Enter")
        page.get_by_role("radio").and_(page.locator(f"[value='{article['id']}']")).check()
        page.get_by_label("Position").fill("2")
        page.get_by_role("combobox", name="Client Where").fill("home")
        page.locator("[name=until]").fill("2099-03-01T18:00")
        page.get_by_label("Name").fill("lead")
        press(page, "Preview")
        second = page.get_by_role("region", name="With this rule").get_by_role("listitem").nth(1)
        expect(second).to_contain_text(article["title"])
        expect(page.locator("[name=until]")).to_have_value("2099-03-01T18:00")
        assert_fits_a_phone(page)
        press(page, "Save the rule")
        expect(page.get_by_role("region", name="In force")).to_contain_text("06:00 PM GMT+9")
        assert service.api.get("/v1/rules/lead").json()["until"] == "2099-03-01T09:00:00Z"
        assert listed(service, "home")[1] == article
        assert_fits_a_phone(page)

        page.get_by_role("listitem", name="lead").get_by_role("button", name="End now").click()
        expect(page.get_by_role("region", name="Ended")).to_contain_text(article["title"])
        assert listed(service, "home")[15] == article

        service.put("/v1/rules/lead", action="pin", client="home", item_id=article["id"], until="2001-01-01T10:00:37Z")
        page.goto("/console/rules/edit?id=lead")
        page.locator("[name=until]").fill("2099-03-01T18:00")
        press(page, "Preview")
        page.wait_for_url("**/preview?*")
        press(page, "Save the rule")
        page.get_by_role("region", name="In force").get_by_role("listitem", name="lead").get_by_text(
            "Change", exact=True
        ).click()
        expect(page.get_by_role("region", name="History").get_by_role("listitem")).to_have_count(4)
        assert_fits_a_phone(page)
        page.get_by_role("listitem", name="Change 4").get_by_role("button", name="Undo").click()
        expect(page.get_by_role("status")).to_contain_text("is undone")
        assert listed(service, "home")[15] == article


def test_the_list_marks_a_pin_that_cannot_show(service, browser):
    service.put("/v1/items/embargoed", title="Under embargo", published="2099-01-01")
    service.put("/v1/rules/early", action="pin", client="weekly-*", readers="discipline IS NULL", item_id="embargoed")
    with console_page(browser, service, service.site.key("editor")) as page:
        page.goto("/console/rules")
        expect(page.get_by_role("listitem", name="early")).to_contain_text("Cannot show now It is not published yet.")
        assert_fits_a_phone(page)


def test_a_draft_outlasts_the_back_button_and_an_expired_sign_in(service, browser):
    with console_page(browser, service, key := service.site.key("editor")) as page:
        page.goto("/console/rules/new?action=cap")
        page.get_by_label("Name").fill("draft")
        page.get_by_role("combobox", name="Client Where").fill("daily-*")
        page.get_by_label("Readers").fill("discipline IS NULL")
        for most in ("3", "4"):
            page.get_by_label("At most").fill(most)
            press(page, "Preview")
            page.wait_for_url(f"**/preview?*most={most}*")
        assert "csrf" not in page.url
        page.go_back()
        page.get_by_role("region", name="With this rule").wait_for()

        page.get_by_label("At most").fill("5")
        page.context.clear_cookies()
        press(page, "Save the rule")
        page.get_by_label("sign in with a key").fill(key)
        press(page, "Sign in")
        expect(page.get_by_label("At most")).to_have_value("5")
        assert_fits_a_phone(page)
        press(page, "Save the rule")
        expect(page.get_by_role("listitem", name="draft")).to_contain_text(
            "daily-* for readers where discipline IS NULL"
        )


def test_an_admin_adopts_a_variant_and_undoes_that(service, browser):
    def sources():
        found = service.api.get("/v1/users/anyone/recommendations", params={"client": BUSY_CLIENT}).json()
        return {each["reason"]["source"] for each in found["recommendations"]}

    result = service.api.get(f"/v1/experiments/{EXPERIMENT}").json()["variants"]["personal"]
    with console_page(browser, service) as page:
        page.goto("/console")
        page.get_by_role("link", name=EXPERIMENT).click()
        row = page.get_by_role("row").filter(has_text="Personal lists")
        expect(row).to_contain_text(f"{result['click_rate']:.2%}")
        expect(row).to_contain_text(f"{result['lift']['low']:+.1%}")
        assert_fits_a_phone(page)
        press(page, "Adopt most read")
        expect(page.get_by_role("status")).to_contain_text("Every reader now gets")
        assert "baseline" in sources()
        assert_fits_a_phone(page)
        press(page, "Undo")
        expect(page.get_by_role("status")).to_contain_text("is undone")
        assert "baseline" not in sources()


def test_an_admin_is_warned_of_a_mistyped_section_and_starts_and_stops_an_experiment(service, browser):
    with console_page(browser, service) as page:
        page.goto("/console/experiments")
        page.get_by_role("link", name="Start an experiment").click()
        page.get_by_label("Experiment\N{RIGHT SINGLE QUOTATION MARK}s name").fill("Sidebar")
        page.get_by_role("combobox", name="Client Where").fill("sidebar")
        variant = page.get_by_role("group", name="Variant 2")
        variant.get_by_text("Other settings").click()
        variant.get_by_role("combobox", name="Rule").select_option("require")
        (section := variant.get_by_role("combobox", name="Section One")).fill("Sprot")
        press(page, "Start")
        preview = page.get_by_role("region", name="Preview")
        expect(preview).to_contain_text("This leaves the list empty.")
        assert_fits_a_phone(page)

        section.fill(section.evaluate("input => input.list.options[0].value"))
        press(page, "Preview")
        expect(preview).to_contain_text("articles match")
        press(page, "Start")
        card = page.locator("section", has=page.get_by_role("heading", name="Sidebar"))
        expect(card).to_contain_text("No reader with an id has had a list for the client sidebar")
        card.get_by_text("Stop this experiment").click()
        card.get_by_role("button", name="Stop it now").click()
        expect(page.get_by_role("status")).to_contain_text("is stopped")
        page.get_by_role("link", name="All experiments").click()
        expect(page.get_by_role("row", name="Sidebar sidebar")).to_be_visible()


def test_the_overview_shows_any_day_or_range(service, browser):
    report = service.site("report", "--by", "client", "--since", "yesterday", "--until", "yesterday", "--json").json
    home = next(each for each in report["by"]["client"] if each["client"] == BUSY_CLIENT)
    with console_page(browser, service) as page:
        page.goto("/console")
        expect(page.get_by_role("region", name="By source")).to_contain_text("Most read and trending")
        assert_fits_a_phone(page)
        page.get_by_role("link", name="Yesterday").click()
        expect(page.get_by_label("First day")).to_have_value(report["first_day"])
        row = page.get_by_role("region", name="By client").get_by_role("row", name=BUSY_CLIENT)
        expect(row).to_contain_text(f"{home['click_rate']:.2%}")
        expect(page.get_by_role("region", name="Most clicked")).to_be_visible()
        assert_fits_a_phone(page)
        page.get_by_label("First day").fill(str(date.fromisoformat(report["first_day"]) - timedelta(2)))
        press(page, "Show")
        expect(page.get_by_role("region", name="By day").locator("tbody tr")).to_have_count(3)


def test_an_article_is_picked_by_its_title_to_ask_why(service, browser):
    for name in ("opens", "closes"):
        service.put(f"/v1/items/{name}", title=f"Café Zürich {name}")
    service.put("/v1/rules/cafe", action="pin", client="cafe", item_id="opens")
    token = service.api.get("/v1/users/asker/recommendations?client=cafe").json()["trace_token"]
    eventually(lambda: service.api.get(f"/v1/traces/{token}").is_success, seconds=60)
    with console_page(browser, service) as page:
        page.goto("/console/why")
        page.get_by_label("Reader").fill("asker")
        page.get_by_role("searchbox", name="Article").fill("cafe zurich")
        press(page, "Explain")
        page.get_by_role("radio", name="Café Zürich opens").check()
        assert_fits_a_phone(page)
        press(page, "Explain")
        expect(page.get_by_role("region", name="As it was served")).to_contain_text("cafe pins it at position 1")


def test_an_editor_excludes_a_section_changes_the_rule_and_deletes_it(service, browser):
    def sections():
        return list(dict.fromkeys(each["categories"][0] for each in listed(service, "app")))

    first, second, *_ = sections()
    service.put("/v1/rules/other", action="cap", client="other", by="source", most=1)
    with console_page(browser, service, service.site.key("editor")) as page:
        page.goto("/console/rules/new?action=exclude")
        expect(page.get_by_role("textbox", name="Condition", exact=True)).to_be_hidden()
        value = page.get_by_role("combobox", name="Value")
        assert first in value.evaluate("input => [...input.list.options].map(option => option.value)")
        value.fill(first)
        page.get_by_label("Client").fill("app")
        page.keyboard.press("Enter")
        page.get_by_role("region", name="With this rule").wait_for()
        assert_fits_a_phone(page)
        press(page, "Save the rule")
        rule = page.get_by_role("listitem").filter(has_text=f"Exclude articles whose section is {first}")
        rule.get_by_role("link", name="Change").click()
        assert first not in sections()

        page.get_by_role("combobox", name="Or", exact=True).fill(second)
        press(page, "Save the rule")
        expect(page.get_by_role("alert")).to_contain_text("not saved yet")
        press(page, "Save the rule")
        expect(rule).to_contain_text(f"{first} or {second}")
        assert {first, second}.isdisjoint(sections())

        rule.get_by_role("button", name="Delete").click()
        expect(page.get_by_role("status")).to_contain_text("is deleted")
        page.wait_for_load_state()
        second_click = {"detail": 2}
        page.get_by_role("listitem", name="other").get_by_text("Delete").dispatch_event("click", second_click)
        assert first in sections()
        press(page, "Undo")
        expect(rule).to_be_visible()
        assert service.api.get("/v1/rules/other").is_success


def test_the_dashboard_has_figures_before_it_has_plots_and_notices_a_hung_service(service, browser):
    def rate(numbers):
        rows = [{"user_id": f"u{n}", "item_id": "rated", "rating": n % 5 + 1, "device": "probe"} for n in numbers]
        service.api.post("/v1/events", json=rows).raise_for_status()

    eventually(lambda: service.api.get("/v1/streams").json()[0]["status"] == "running", seconds=240)
    with console_page(browser, service) as page:
        page.goto("/console/streams")
        page.get_by_text("0 tests. The plots begin at test 11.").wait_for()
        rate(range(3))
        page.get_by_role("figure").filter(has_text="RMSE").get_by_text("Overall").wait_for()
        assert not page.locator("polyline").count()
        rate(range(3, 11))
        page.get_by_role("img", name="RMSE over time").wait_for()
        assert_fits_a_phone(page)

        warning = page.get_by_text("The service is not answering")
        service.api.process.send_signal(signal.SIGSTOP)
        try:
            warning.wait_for()
        finally:
            service.api.process.send_signal(signal.SIGCONT)
        warning.wait_for(state="hidden")
