"""The review in a terminal and in a browser, and deciding on its page."""

import io
import tarfile
from datetime import datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect
from rich.console import Console

from checks.review_page import render_review
from suggestry.pipeline.review import on_quality, review
from suggestry.releases.validation.quality import measure_names
from tests.helpers.browser import browser_page
from tests.helpers.service import in_process
from tests.helpers.site import Site, eventually

PHONE = {"width": 375, "height": 740}


def test_the_samples_are_what_the_api_then_serves(waiting):
    found = review(waiting.home)
    waiting("approve", waiting.second)
    members, opened = found.samples[:-1], found.read_next[0]
    with in_process(waiting) as service:
        service.now = datetime.fromisoformat(found.now).timestamp()
        served = [service.mine(each.user_id) for each in members]
    assert served == [[item.item_id for item in each.candidate] for each in members]
    assert len(members) >= 8
    assert len(opened.candidate) == 10
    assert opened.history[0].item_id not in [each.item_id for each in opened.candidate]
    assert found.most_shown[0].candidate >= found.most_shown[-1].candidate > 0
    assert found.changes.data[0].endswith("(+1)")
    assert {"Nightly lists", "Freshness", "Coverage", "How personal"} <= {each.name for each in found.effects}


@pytest.mark.parametrize(
    ("mrr", "low", "baseline", "readers", "trend"),
    [
        pytest.param(0.2, 0.18, 0.2, 500, "worse", id="a clear fall"),
        pytest.param(0.6, 0.58, 0.2, 500, "better", id="a clear rise"),
        pytest.param(0.2, 0.18, 0.2, 4, "", id="four readers"),
        pytest.param(0.3, 0.15, 0.2, 500, "", id="within chance"),
        pytest.param(0.2, 0.18, 0.1, 500, "", id="a harder week"),
    ],
)
def test_quality_is_called_better_or_worse_only_beyond_doubt(mrr, low, baseline, readers, trend):
    def measures(*figures):
        return dict(zip(measure_names("visitors"), figures, strict=True), half_life_minutes=30)

    (effect,) = on_quality(measures(mrr, low, baseline, readers), measures(0.4, 0.38, 0.2, 500), 50)
    assert effect.trend == trend


@pytest.mark.parametrize("width", [60, 80])
def test_the_terminal_leads_with_the_verdict_and_fits(waiting, monkeypatch, width):
    terminal = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=width, height=24, markup=False)
    monkeypatch.setattr("cli.output.stdout", terminal)
    waiting("review")
    lines = terminal.file.getvalue().splitlines()
    assert lines[0].startswith(f"Candidate {waiting.second} passed")
    assert max(map(len, lines)) <= width
    assert len(lines) * width < 8_000


@pytest.mark.slow
def test_a_release_of_the_first_format_can_be_reviewed_and_compared_with(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored" / "0003.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    site = Site(tmp_path)
    old = review(site.home)
    assert (old.status, len(old.samples[0].candidate)) == ("published", 10)
    assert "erased-pending" not in render_review(old)
    checks = {each["name"]: each["detail"] for each in site.run()["checks"]}
    assert "For the same" in checks["coverage"]
    assert "In the live release" in checks["user_cf.coverage"]
    new = review(site.home)
    assert (new.status, new.changes.settings) == ("awaiting_approval", ["Not recorded for the live release."])
    assert len(new.samples[0].live) == 10


@pytest.mark.slow
def test_a_person_decides_on_the_page_at_a_desk_and_on_a_phone(waiting):
    waiting.configure("[checks]\nmin_recommendations = 1000\nmodel_allowance = 0")
    waiting.run(status=3)
    expect.set_options(timeout=60_000)
    with browser_page() as page, waiting.server("ui", probe="/server_info") as ui:
        status, buttons = page.get_by_role("status"), page.get_by_role("button")

        def decide(button, name, reason):
            page.get_by_label("Your name").fill(name)
            page.get_by_label("Reason").fill(reason)
            page.get_by_role("button", name=button).click()

        def fits():
            return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        page.goto(f"{ui.base_url}{(path := f'/review/{waiting.second}')}")
        expect(status).to_have_text("Blocked")
        expect(buttons).to_have_text(["Reject", "Waive and approve"])
        expect(page.locator("#changes")).to_contain_text("(+1)")
        decide("Waive and approve", "Ada", "No tick")
        expect(page.get_by_role("alert")).to_contain_text("enough_recommendations")
        expect(page.get_by_label("Reason")).to_have_value("No tick")
        decide("Reject", "Ada", "<b>Too short</b>")
        expect(status).to_have_text("Rejected")
        expect(page.locator("#decide")).to_contain_text("Rejected by Ada. <b>Too short</b>")

        form = {"decision": "approve", "reviewer": "Eve", "why": "Mine", "waive": "enough_recommendations"}
        form["last_decision"] = page.locator("[name=last_decision]").input_value()
        assert ui.post(path, data=form, headers={"Origin": "https://other.example"}).status_code == 403
        assert ui.post(path, data=form | {"why": "x" * 200_000}).status_code == 413
        for wrong in ({"why": " "}, {"reviewer": ""}, {"decision": "maybe"}, {"compared_with": "another"}):
            assert ui.post(path, data=form | wrong).status_code == 422

        page.set_viewport_size(PHONE)
        expect(buttons).to_have_text(["Overturn and approve"])
        assert fits()
        page.get_by_label("Waive enough_recommendations").check()
        decide("Overturn and approve", "Grace", "A small catalogue")
        expect(page.locator("#decide")).to_contain_text("Approved by Grace, waiving enough_recommendations")
        eventually(lambda: waiting.live() == waiting.second, seconds=180)
        page.goto(f"{ui.base_url}{path}")
        expect(status).to_have_text("Live")
        expect(buttons).to_have_count(0)
        page.goto(f"{ui.base_url}/evaluation")
        expect(page.locator("header")).to_contain_text(f"the live release {waiting.second}")
        assert fits()
    assert len(review(waiting.home).decisions) == 2
