"""The rules' pages and the streams' dashboard in Chromium."""

import signal

import pytest
from playwright.sync_api import expect

from tests.helpers.console import assert_fits_a_phone, console_page
from tests.helpers.readers import served
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow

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
    with served(site) as service:
        yield service


def listed(service, client):
    found = service.api.get("/v1/popular", params={"client": client, "limit": 20}).json()
    return [entry["resource"] for entry in found["recommendations"]]


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_an_editor_signs_in_pins_an_article_in_their_own_time_zone_and_ends_the_pin(service):
    article = listed(service, "home")[15]
    with console_page(service, timezone_id="Asia/Tokyo") as page:
        page.context.clear_cookies()
        page.goto("/")
        page.get_by_label("sign in with a key").fill(service.site.key("editor"))
        press(page, "Sign in")
        expect(page.get_by_role("navigation", name="Console").get_by_role("link")).to_have_text(["Rules"])

        page.get_by_role("link", name="Pin an article").click()
        page.get_by_role("searchbox").fill(article["title"].lower())
        page.keyboard.press("Enter")
        page.get_by_role("radio", name=article["title"]).check()
        page.get_by_label("Position").fill("2")
        page.get_by_label("Client").fill("home")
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


def test_an_editor_excludes_a_section_changes_the_rule_and_deletes_it(service):
    def sections():
        return list(dict.fromkeys(each["categories"][0] for each in listed(service, "app")))

    first, second, *_ = sections()
    service.put("/v1/rules/other", action="cap", client="other", by="source", most=1)
    with console_page(service, service.site.key("editor")) as page:
        page.goto("/console/rules/new?action=exclude")
        expect(page.get_by_role("textbox", name="Condition")).to_be_hidden()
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


def test_the_dashboard_has_figures_before_it_has_plots_and_notices_a_hung_service(service):
    def rate(numbers):
        rows = [{"user_id": f"u{n}", "item_id": "rated", "rating": n % 5 + 1, "device": "probe"} for n in numbers]
        service.api.post("/v1/events", json=rows).raise_for_status()

    eventually(lambda: service.api.get("/v1/streams").json()[0]["status"] == "running", seconds=240)
    with console_page(service) as page:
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
