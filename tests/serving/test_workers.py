"""What must hold across processes: two workers, restarts, a kill, and switches under load."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from urllib.parse import quote

import httpx
import pytest

from suggestry.storage.eventlog.log import end_of_log, read_entries
from tests.helpers.site import eventually

USER = "reader-0001"


@contextmanager
def serving(site, workers=2):
    with site.server("serve", "--workers", workers, probe="/ready") as client:
        # A new connection each time, so that requests spread over the workers.
        client.headers.update({"Authorization": f"Bearer {site.key('admin')}", "Connection": "close"})
        eventually(lambda: (site.folder / "serve.log").read_text().count("startup complete") == workers, seconds=60)
        yield client


def ids(response):
    return [entry["resource"]["id"] for entry in response.raise_for_status().json()["recommendations"]]


@pytest.mark.slow
def test_two_workers(waiting):
    def every_list():
        paths = [
            f"users/{USER}/recommendations",
            "users/stranger/recommendations",
            "popular",
            "trending",
            f"items/{other}/similar",
        ]
        found = [client.get(f"/v1/{path}?limit=100") for path in paths]
        found += [client.get("/v1/search", params={"q": title, "limit": 100})]
        found += [client.post("/v1/recommendations?limit=100", json={"item_ids": []})]
        return [item for response in found for item in ids(response)]

    def all_serve(release):
        return {client.get("/v1/popular").json()["release"] for _ in range(10)} == {release}

    with serving(waiting) as client:
        for kind in ("view", "dismiss") * 4:
            (top,) = ids(client.get(f"/v1/users/{USER}/recommendations?limit=1"))
            client.post("/v1/events", json=[{"user_id": USER, "item_id": top, "event": kind}]).raise_for_status()
            assert top not in ids(client.get(f"/v1/users/{USER}/recommendations?limit=100"))

        token = client.get("/v1/popular").json()["trace_token"]
        assert client.get(f"/v1/traces/{token}").json()["route"] == "popular"

        hit, second = (entry["resource"] for entry in client.get("/v1/popular?limit=2").json()["recommendations"])
        title, other = hit["title"], quote(second["id"], safe="")
        assert every_list().count(hit["id"]) >= 4
        client.patch(hit["href"], json={"hidden": True}).raise_for_status()
        assert hit["id"] not in every_list()
        assert client.get(hit["href"]).status_code == 404

        waiting("approve", waiting.second)
        eventually(lambda: all_serve(waiting.second), seconds=2)
        assert 'list="popular"' in client.get("/metrics").text

    with serving(waiting) as client:
        assert hit["id"] not in every_list()
        waiting("rollback")
        eventually(lambda: all_serve(waiting.first), seconds=2)
        assert hit["id"] not in every_list()


@pytest.mark.slow
def test_a_kill_loses_no_acknowledged_event_and_no_half_of_a_post(released):
    acknowledged, numbers = [], count()

    def post():
        with pytest.raises(httpx.TransportError):  # noqa: PT012
            for number in numbers:
                rows = [{"user_id": str(number), "item_id": str(item)} for item in range(20)]
                client.post("/v1/events", json=rows).raise_for_status()
                acknowledged.append(str(number))

    with serving(released, workers=1) as client, ThreadPoolExecutor(3) as pool:
        posters = [pool.submit(post) for _ in range(3)]
        eventually(lambda: len(acknowledged) > 100, seconds=60)
        os.kill(client.process.pid, signal.SIGKILL)
        for poster in posters:
            poster.result()
    with released.home.state.read() as db:
        kept = [entry.user_id for entry in read_entries(db, 0, end_of_log(db)) if hasattr(entry, "event")]
    assert set(acknowledged) <= set(kept)
    assert len(kept) == 20 * len(set(kept))


@pytest.mark.slow
def test_twenty_switches_under_load_fail_no_request_and_mix_no_releases(released):
    """The two releases dither differently, so each has a list of its own."""
    releases, seen, stop = [], [], threading.Event()
    for dithering in (1, 1000):
        released.configure(f"[clients.default]\ndithering = {dithering}\nvisit_minutes = 1e9\nvary_visits = false")
        releases.append(released.release())

    def load():
        while not stop.is_set():
            found = client.get(f"/v1/users/{USER}/recommendations").raise_for_status().json()
            seen.append((found["release"], tuple(entry["resource"]["id"] for entry in found["recommendations"])))
            stop.wait(0.01)

    with serving(released) as client, ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load) for _ in range(2)]
        try:
            for release in releases * 10:
                released("rollback", release)
                eventually(lambda release=release: seen and seen[-1][0] == release, seconds=10)
        finally:
            stop.set()
        for each in loads:
            each.result()
    assert len(set(seen)) == len(dict(seen)) == len({items for _, items in seen}) == 2
