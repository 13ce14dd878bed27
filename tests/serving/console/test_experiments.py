"""The console's experiments: the form, the results, and the demo's traffic in them."""

import time

import pytest
from playwright.sync_api import expect

from cli.demo_traffic import EXPERIMENT, simulate_traffic
from suggestry.data.synthetic.site import generate_site
from tests.helpers.console import assert_fits_a_phone, console_page, signed_in
from tests.helpers.readers import served
from tests.helpers.service import in_process

FORM = {"id": "a <b>", "client": "home", "1.name": "control", "1.share": "50", "2.name": "other", "2.share": "50"}


@pytest.fixture(scope="module")
def service(released_once, tmp_path_factory):
    site = released_once.copy(tmp_path_factory.mktemp("experiments"))
    with in_process(site) as service:
        service.site = site
        yield service


@pytest.fixture
def admin(service):
    return signed_in(service, service.site.key("admin"))


def test_the_form_makes_settings_and_a_rule_and_keeps_text_as_text(service, admin):
    changes = {"goal": "return", "2.dithering": "3", "2.action": "boost", "2.section": "Editor's <i>", "2.factor": "2"}
    page = admin.post("/console/experiments/new", **FORM | changes)
    assert "a &lt;b&gt;" in page.text
    assert "<i>" not in page.text
    assert "Lift in returns" in page.text
    other = service.get("experiments/a%20%3Cb%3E")["variants"]["other"]
    assert other["settings"] == {"dithering": 3}
    assert other["rules"] == [{"action": "boost", "where": "list_contains(categories, 'Editor''s <i>')", "factor": 2}]
    assert "Stop that first" in admin.post("/console/experiments/new", **FORM | {"id": "second"}).text
    assert "No experiment is running" in admin.post("/console/experiments/delete", id=FORM["id"]).text


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"2.share": "40"}, "add up to 90%"),
        ({"2.share": "half"}, "must be a number"),
        ({"2.share": "nan"}, "share"),
        ({"2.name": "control"}, "a name of its own"),
        ({"2.section": "Sport"}, "needs an action"),
        ({"2.action": "exclude", "2.section": "a\0b"}, "NUL"),
        ({"id": " "}, "printable characters"),
    ],
)
def test_a_mistake_is_named_and_what_was_typed_is_kept(service, admin, mistake, cause):
    page = admin.post("/console/experiments/new", **FORM | mistake)
    assert (page.status_code, service.get("experiments")["experiments"]) == (400, [])
    assert cause in page.text.partition('role="alert">')[2].partition("</p>")[0]
    assert 'name="client" value="home"' in page.text


def test_an_editor_can_neither_see_nor_start_one(service):
    editor = signed_in(service, service.site.key("write"))
    assert editor.get("/console/experiments").status_code == 403
    assert editor.post("/console/experiments/new", **FORM).status_code == 403


@pytest.mark.slow
def test_an_admin_reads_a_result_and_starts_and_stops_an_experiment(released):
    with_more_readers = generate_site(users=200, items=200, events=100, days=5)
    simulate_traffic(released.home, with_more_readers, until=time.time())
    result = released("experiments", "show", EXPERIMENT, "--json").json["variants"]["personal"]
    with served(released) as service, console_page(service) as page:
        page.goto("/console")
        page.get_by_role("link", name=EXPERIMENT).click()
        row = page.get_by_role("row").filter(has_text="Personal lists")
        expect(row).to_contain_text(f"{result['click_rate']:.2%}")
        expect(row).to_contain_text(f"{result['lift']['low']:+.1%}")
        assert_fits_a_phone(page)

        page.get_by_role("link", name="All experiments").click()
        page.get_by_role("link", name="Start an experiment").click()
        page.get_by_label("Experiment\N{RIGHT SINGLE QUOTATION MARK}s name").fill("Sidebar")
        page.get_by_role("combobox", name="Client Where").fill("sidebar")
        assert_fits_a_phone(page)
        page.get_by_role("button", name="Start").click()
        card = page.locator("section", has=page.get_by_role("heading", name="Sidebar"))
        expect(card).to_contain_text("No reader with an id has had a list for the client sidebar")

        card.get_by_text("Stop this experiment").click()
        card.get_by_role("button", name="Stop it now").click()
        expect(page.get_by_role("status")).to_contain_text("is stopped")
        page.get_by_role("link", name="All experiments").click()
        expect(page.get_by_role("row", name="Sidebar sidebar")).to_be_visible()
