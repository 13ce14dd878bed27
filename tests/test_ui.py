import pytest

from tests.browser import browser_page
from tests.site import eventually

pytestmark = pytest.mark.slow


def follow(page, link):
    with page.context.expect_page() as opened:
        page.locator(f'a[href*="{link}"]').first.click()
    return opened.value


def test_approving_in_the_dagster_ui_changes_what_the_api_serves(waiting, library):
    with browser_page() as page, waiting.server("serve") as api, waiting.server("ui", probe="/server_info") as ui:
        api.headers["Authorization"] = f"Bearer {waiting('keys', 'create', '--scope', 'read').out.strip()}"

        def served():
            return api.get("/v1/users/newcomer/recommendations").json()

        assert (served()["release"], served()["fallback"]) == (waiting.first, True)
        page.goto(f"{ui.base_url}/assets/validated_recommendations")

        review = follow(page, "/review/")
        shown = review.locator("section").first.inner_text()
        assert waiting.second in review.title()
        assert any(title in shown for title in library.items["title"])

        launchpad = follow(page, "decision%3A%20approve")
        launchpad.get_by_role("button", name="Launch Run").click()
        eventually(lambda: served()["release"] == waiting.second, seconds=180)
        assert served()["fallback"] is False
