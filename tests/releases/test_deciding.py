"""Deciding on the review page: from a stale page, twice at once, and during a build."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette

from checks.review_page import pages
from cli.processes import free_port
from resources.instance import open_instance
from serving.proxies import BehindProxies
from suggestry.pipeline.review import review
from suggestry.releases.history import list_decisions
from tests.helpers.site import eventually


class Browser:
    def __init__(self, client, candidate):
        self.client, self.path = client, f"/review/{candidate}"

    def page(self):
        return self.client.get(self.path).text

    def open(self):
        """Load the page, and return a function that submits its form."""
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', self.page()))
        return lambda decision, who: self.client.post(
            self.path, data=hidden | {"decision": decision, "reviewer": who, "why": "Because"}
        )


@pytest.fixture
def browser(waiting, monkeypatch):
    monkeypatch.setenv("SUGGESTRY_HOME", str(waiting.path))
    port = free_port("127.0.0.1", 0)
    with (
        open_instance(waiting.home) as instance,
        ThreadPoolExecutor(1) as pool,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client,
    ):
        server = uvicorn.Server(
            uvicorn.Config(
                BehindProxies(Starlette(routes=pages(instance))),
                port=port,
                proxy_headers=False,
                log_config=None,
                ws="none",
            )
        )
        pool.submit(server.run)
        try:
            eventually(lambda: server.started, seconds=60)
            yield Browser(client, waiting.second)
        finally:
            server.should_exit = True


def test_a_decision_is_about_what_its_page_showed(waiting, browser):
    stale = browser.open()
    assert stale("reject", "Ada").status_code == 303
    refused = stale("approve", "Eve")
    assert (refused.status_code, review(waiting.home).status) == (422, "rejected")
    assert "Ada has rejected" in refused.text
    assert "Overturn and approve" in refused.text
    assert browser.open()("approve", "Eve").status_code == 303
    assert stale("reject", "Ada").status_code == 422
    assert review(waiting.home).status == "approved"


def test_a_double_click_records_one_decision(waiting, browser):
    submit = browser.open()
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(submit, ["approve"] * 2, ["Ada"] * 2))
    assert [each.status_code for each in answers] == [303, 303]
    assert [each.who for each in review(waiting.home).decisions] == ["Ada"]


def test_nothing_is_promised_while_a_build_may_replace_the_candidate(waiting, browser):
    submit = browser.open()
    with waiting.home.lock():
        refused = submit("approve", "Ada")
    assert (refused.status_code, 'value="approve"' in refused.text) == (422, False)
    assert "A build or an import is under way" in refused.text
    assert submit("approve", "Ada").status_code == 303
    assert "goes live in a moment" in browser.page()
    with waiting.home.lock():
        assert "goes live in a moment" not in browser.page()


def test_a_decision_is_recorded_under_the_name_that_the_named_proxy_gives(waiting, browser):
    browser.client.headers.update({"X-Forwarded-Email": "ada@example.org", "X-Forwarded-For": "192.0.2.7"})
    for proxy, admin, decision, status in (
        ("192.0.2.7", "ada", "reject", 303),
        ("127.0.0.1", "bo", "approve", 403),
        ("127.0.0.1", "ada", "approve", 303),
    ):
        waiting.configure(f'[sign_on]\nproxies = ["{proxy}"]\nadmins = ["{admin}@example.org"]')
        assert ("ada@example.org" in browser.page()) == (proxy == "127.0.0.1")
        assert browser.open()(decision, "Typed").status_code == status
    with waiting.home.state.read() as db:
        assert [each.who for each in list_decisions(db, candidate=waiting.second)] == ["ada@example.org", "Typed"]
