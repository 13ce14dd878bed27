"""The console as its admins and editors meet it: over HTTP in this process, or in Chromium against a server.

with in_process(site) as service:
    admin = signed_in(service, site.key("admin"))
    admin.post("/console/...", name="value")

with served(site) as service, browser_page() as blank, console_page(blank.context.browser, service) as page:
    page.goto("/console/rules")
    assert_fits_a_phone(page)
"""

from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from tests.helpers.readers import attributes


@dataclass
class Console:
    client: httpx.Client
    csrf_token: str

    def get(self, path, /, **query):
        return self.client.get(path, params=query or None)

    def post(self, path, /, **form):
        """As a form does, with its CSRF token, and on to the page that it leads to."""
        return self.client.post(path, data={"csrf_token": self.csrf_token, **form}, follow_redirects=True)


def signed_in(service, key):
    """Signs the client of `in_process` in with a key, in place of whoever was signed in."""
    entered = service.client.post("/sign-in", data={"key": key}, follow_redirects=False)
    assert entered.status_code == 303, entered.text
    return Console(service.client, attributes(service.client.get("/console/rules"), 'name="csrf_token" value')[0])


@contextmanager
def console_page(browser, service, key=None, **options):
    """A page that is signed in to a `served` site, with an admin's key unless given another. `goto` takes a path.

    It must ask no other host for anything, and break neither its scripts nor its security policy.
    """
    problems, key = [], key or service.site.key("admin")
    with browser.new_context(base_url=service.url, viewport={"width": 1400, "height": 1000}, **options) as context:
        context.set_default_timeout(60_000)
        assert context.request.post("/sign-in", form={"key": key}, max_redirects=0).status == 303
        page = context.new_page()
        page.on("request", lambda request: request.url.startswith(service.url) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        yield page
    assert not problems


def assert_fits_a_phone(page):
    page.wait_for_load_state()
    before = page.viewport_size
    for width in (320, 390):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == width, page.url
    page.set_viewport_size(before)
