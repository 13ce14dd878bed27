"""A site with only pages and a sitemap, through `init` and its first readers, to a release that has learnt."""

import re

import pytest

from tests.helpers.browser import browser_page
from tests.helpers.site import eventually
from tests.helpers.website import website

pytestmark = pytest.mark.slow

AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
CONSENT = '<script>document.documentElement.dataset.suggestryConsent = "granted";</script>'


def read_next(page, url):
    page.goto(url)
    page.locator("suggestry-list[state=ready]").wait_for()
    links = page.locator("suggestry-list").get_by_role("link")
    return links.evaluate_all("links => links.map((link) => link.href)")


def read(browser, urls):
    """As a new visitor, who consents."""
    with browser.new_context(user_agent=AGENT) as context:
        (page := context.new_page()).set_default_timeout(90_000)
        for url in urls:
            with page.expect_response(lambda got: '"view"' in (got.request.post_data or "")):
                page.goto(url)


def test_from_pages_and_a_sitemap_to_related_articles_and_a_learnt_release(site):
    site.configure("[clients.default]\ndithering = 1\n")
    with website() as web, site.server("serve") as api:
        web.publish_all()
        said = site("init", web.origin, "--yes", "--service-url", api.base_url).out
        web.widget = "".join(re.findall(r"<(?:script|suggestry-list) .*", said))
        eventually(lambda: api.get("/ready").is_success, seconds=120)
        start, then = f"{web.origin}/baking/1", f"{web.origin}/sailing/5"

        with browser_page() as page:
            related = read_next(page, start)
            page.screenshot(path=site.folder / "first-day.png")
            assert len(related) == 4
            assert sum("/baking/" in url for url in related) >= 2
            assert not {start, then} & set(related)

            web.widget += CONSENT
            for _ in range(3):
                read(page.context.browser, [start, then])
            web.widget = web.widget.removesuffix(CONSENT)
            assert then in read_next(page, start)

        report = site.run()
        assert report["status"] == "awaiting_approval"
        assert not any("no events that show interest" in check["detail"] for check in report["checks"])
        site("approve", report["candidate"])

        api.headers["Authorization"] = f"Bearer {site.key('read')}"
        eventually(lambda: report["candidate"] in api.get("/v1/popular").text, seconds=120)
        assert {each["resource"]["id"] for each in api.get("/v1/popular").json()["recommendations"][:2]} == {
            start,
            then,
        }
        with browser_page() as page:
            assert then in read_next(page, start)
