"""The overview and "Why this?" in Chromium, against a server that has no pipeline daemon beside it."""

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import browser_page
from tests.helpers.console import assert_fits_a_phone, console_page
from tests.helpers.readers import served
from tests.helpers.site import eventually

pytestmark = pytest.mark.slow
READER = "reader-0001"


def test_an_admin_sees_that_it_works_and_follows_an_item_back_to_its_approver(waiting):
    with served(waiting) as service, browser_page() as blank, console_page(blank.context.browser, service) as page:
        for client, limit in (("app", 2), ("a-client-with-a-long-name-" * 4, 3), ("home", 5)):
            listed = service.api.get(f"/v1/users/{READER}/recommendations?client={client}&limit={limit}").json()
        card, reason = (listed["recommendations"][1][name] for name in ("resource", "reason"))
        click = {"user_id": READER, "item_id": card["id"], "event": "click", "trace_token": listed["trace_token"]}
        service.api.post("/v1/events", json=[click]).raise_for_status()

        top = page.get_by_role("region", name="Most clicked")
        eventually(lambda: page.goto("/console") and top.count(), seconds=60)
        expect(top).to_contain_text(card["title"])
        expect(page.locator(".figures dd")).to_contain_text(["3", "10", "1", "10.00%"])
        clients = page.get_by_role("region", name="By client")
        expect(clients.get_by_role("row", name="home")).to_contain_text("20.00%")
        heights = [
            dot.bounding_box()["y"] for dot in clients.get_by_label("Click rate each day").locator("circle").all()
        ]
        assert heights[0] == heights[1] > heights[2]
        expect(page.get_by_role("region", name="By source")).to_contain_text(reason["source"])
        assert page.get_by_role("link", name="Review it").get_attribute("href").endswith(f"/review/{waiting.second}")
        page.get_by_role("link", name="7 days").click()
        page.get_by_text("Each day\N{RIGHT SINGLE QUOTATION MARK}s figures").click()
        expect(page.get_by_role("region", name="By day").get_by_role("row")).to_have_count(8)
        assert_fits_a_phone(page)

        page.get_by_role("link", name="Why this?").click()
        page.get_by_label("Reader").fill(READER)
        page.get_by_role("button", name="Explain").click()
        expect(page.locator("details")).to_have_count(3)
        assert_fits_a_phone(page)
        page.locator("details[open] li a").nth(1).click()
        expect(page.get_by_role("region", name="As it was served")).to_contain_text(
            "Position 2 of recommendations on home"
        )
        expect(page.locator("blockquote")).to_have_text(reason["text"])
        approver = waiting("releases", "--json").json["releases"][0]["approved_by"]
        expect(page.get_by_role("region", name="The release that served it")).to_contain_text(f"Approved by{approver}")
        assert_fits_a_phone(page)
