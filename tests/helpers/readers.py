"""A served site as its readers and its back end meet it."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass
from html import unescape

import httpx

from suggestry.storage.eventlog.entries import Event
from suggestry.storage.eventlog.log import end_of_log, read_entries
from tests.helpers.site import Site


@dataclass
class Served:
    site: Site
    api: httpx.Client
    """With an admin key."""

    @property
    def url(self):
        return str(self.api.base_url)

    def link(self, *arguments):
        return self.site("link", *arguments).out.strip()

    def visitor(self):
        """With no key and no cookie. It follows no redirect, so it never leaves loopback."""
        return httpx.Client(base_url=self.url, trust_env=False)

    def put(self, path, **columns):
        self.api.put(path, json=columns).raise_for_status()


@contextmanager
def served(site):
    with site.server("serve", probe="/ready") as api:
        site.configure(f'[mail]\npublic_url = "{api.base_url}"\n')
        api.headers["Authorization"] = f"Bearer {key(site, 'admin')}"
        yield Served(site, api)


def key(site, scope):
    return site("keys", "create", "--scope", scope).out.strip()


def events(site, user_id, kind=None):
    """Those that have been posted for a reader."""
    with site.home.state.read() as db:
        found = [each for each in read_entries(db, 0, end_of_log(db)) if isinstance(each, Event)]
    return [each for each in found if each.user_id == user_id and kind in (None, each.event)]


def attributes(response, name):
    return [unescape(value) for value in re.findall(rf' {name}="([^"]*)"', response.text)]


def report(visitor, page, event, showing, **changes):
    body = {"csrf_token": attributes(page, "data-csrf-token")[0], "reports": [{"event": event, "showing": showing}]}
    return visitor.post("/portal/events", content=json.dumps(body | changes))
