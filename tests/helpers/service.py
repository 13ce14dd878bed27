"""The service in this process, with a clock that the test moves."""

from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

from litestar.testing import TestClient

from serving.app import create_app


class Service:
    def __init__(self):
        self.now = datetime(2026, 1, 1, 0, 1, tzinfo=UTC).timestamp()

    def get(self, path, **query):
        return self.client.get(f"/v1/{path}", params=query).raise_for_status().json()

    def ids(self, path, **query):
        return [entry["resource"]["id"] for entry in self.get(path, **query)["recommendations"]]

    def mine(self, user, **query):
        return self.ids(f"users/{user}/recommendations", **query)

    def post(self, user, items, event="view", **columns):
        rows = [{"user_id": user, "item_id": item, "event": event, **columns} for item in items]
        return self.client.post("/v1/events", json=rows).raise_for_status().json()

    def set(self, table, name, method="PUT", **columns):
        self.client.request(method, f"/v1/{table}/{quote(name, safe='')}", json=columns).raise_for_status()


@contextmanager
def in_process(site):
    service = Service()
    with TestClient(create_app(site.home, lambda: service.now)) as service.client:
        service.client.headers["Authorization"] = f"Bearer {site.key('admin')}"
        yield service
