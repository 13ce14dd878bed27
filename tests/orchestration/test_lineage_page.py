"""The Dagster UI in a browser: one site and one UI, used as a person would, in order."""

import dagster as dg
import pytest
from playwright.sync_api import expect

from resources.instance import open_instance
from tests.helpers.browser import browser_page
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def ui(tmp_path_factory, waiting_once):
    site = waiting_once.copy(tmp_path_factory.mktemp("ui"), history=True)
    with (
        site.server("ui", probe="/server_info") as client,
        browser_page() as page,
        open_instance(site.home) as instance,
    ):
        site.page, site.instance, site.url = page, instance, str(client.base_url)
        yield site


@pytest.fixture
def page(ui, request):
    yield ui.page
    ui.page.screenshot(path=ui.folder / f"{request.node.name}.png")


def run(site, status=0):
    """In a new process, because Dagster cannot run a job inside Playwright's event loop."""
    return site.in_new_process("run", "--json", status=status).json


def test_the_lineage_page_shows_the_stages_of_a_build(ui, page):
    page.goto(f"{ui.url}/asset-groups")
    for group in ("raw", "filtered", "snapshots", "models", "ranking", "gate", "release"):
        expect(page.locator("foreignObject").get_by_text(group, exact=True).first).to_be_visible()


def test_materialize_all_can_be_launched_without_a_warning(ui, page):
    page.goto(f"{ui.url}/locations/suggestry/sensors/build_when_out_of_date")  # Or it would do the work first.
    page.locator("label:has(input[type=checkbox]:checked)").first.click()
    eventually(lambda: any(each.status.name == "STOPPED" for each in ui.instance.all_instigator_state()), seconds=60)
    ui.configure("[models.user_cf]\nneighbours = 40")
    page.goto(f"{ui.url}/asset-groups")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_text("All", exact=True).click()
    expect(page.get_by_text("is not advised")).to_have_count(0)
    page.get_by_role("button", name="Launch backfill").click()
    eventually(ui.instance.get_backfills, seconds=60)


def test_a_release_links_to_what_it_was_built_from_and_not_to_a_newer_candidate(ui, page):
    page.goto(f"{ui.url}/assets/published_release")
    candidate = page.locator('a[href*="/assets/validated_recommendations?view=events"]').first.get_attribute("href")
    page.get_by_role("row").filter(has_text="built from data").get_by_text("Show Markdown").click()
    expect(page.get_by_role("dialog")).to_contain_text(".parquet")
    day = page.get_by_role("dialog").get_by_role("link", name="raw_events[2025-12-29]").get_attribute("href")
    page.screenshot(path=ui.folder / "built_from.png")
    page.goto(ui.url + day)
    expect(page.get_by_text("raw_events/2025-12-29/").first).to_be_visible()
    page.goto(ui.url + candidate)
    expect(page.locator(f'a[href*="/review/{ui.live()}"]').first).to_be_visible()


def test_training_examples_have_no_serve_partition(ui, page):
    page.goto(f"{ui.url}/assets/training_examples?view=partitions")
    expect(page.get_by_text("eval", exact=True).first).to_be_visible()
    expect(page.get_by_text("serve", exact=True)).to_have_count(0)


def test_a_models_checks_are_shown_on_serve(ui, page):
    page.goto(f"{ui.url}/assets/user_cf?view=checks")
    expect(page.get_by_text("cut only").first).to_be_visible()
    expect(page.get_by_text("Not evaluated")).to_have_count(0)


def test_materialize_all_ends_at_the_gate_with_nothing_failed(ui, page):
    live = ui.live()
    (backfill,) = eventually(lambda: [each for each in ui.instance.get_backfills() if each.backfill_end_timestamp], 600)
    page.goto(f"{ui.url}/runs/b/{backfill.backfill_id}")
    expect(page.get_by_text("100% completed").first).to_be_visible()
    assert backfill.status.name == "COMPLETED_SUCCESS"
    assert {"user_cf", "validated_recommendations"} <= {key.to_user_string() for key in backfill.asset_selection}
    assert not ui.instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
    report = run(ui)
    assert (report["computed"], report["status"], ui.live()) == ([], "awaiting_approval", live)


def test_the_checks_tab_shows_verdicts_that_were_reused(ui, page):
    for setting, status in [("min_recommendations = 1000", 3), ("", 0), ("min_recommendations = 1000", 3)]:
        ui.configure(f"[models.user_cf]\nneighbours = 40\n[checks]\n{setting}")
        checks = {each["name"]: each for each in run(ui, status)["checks"]}
    key = dg.AssetCheckKey(dg.AssetKey("validated_recommendations"), "enough_recommendations")
    eventually(lambda: ui.instance.get_latest_asset_check_evaluation_record(key).status.name == "FAILED", seconds=135)
    page.goto(f"{ui.url}/assets/validated_recommendations?view=checks&checkDetail=enough_recommendations")
    expect(page.get_by_text(checks["enough_recommendations"]["detail"].replace("`", "")).first).to_be_visible()
    expect(page.get_by_text("Not evaluated")).to_have_count(0)
