"""One worker's lists and pages, beside a bare Litestar handler. Needs wrk."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import typer

from benchmarks.commands import server, suggestry
from benchmarks.load import Measured, asking_for_pages, posting, reading, wrk
from suggestry.data.synthetic.site import generate_site
from suggestry.data.tables import TABLES
from suggestry.ingest.files.importing import import_files
from suggestry.site.home import Home
from suggestry.storage.keys import Scope, create_key

USERS, ITEMS, EVENTS = 100_000, 20_000, 1_000_000
QUERY = "client=app&language=en&exclude=a"
TWENTY_RULES = [
    *({"action": "exclude", "where": f"item_id LIKE '%{ending}7'"} for ending in range(8)),
    *({"action": "require", "where": f"length(title) > {least}"} for least in (3, 6)),
    *({"action": "boost", "where": f"item_id LIKE '%{ending}'", "factor": 1.5} for ending in range(6)),
    *({"action": "pin", "item_id": f"10.5555/synth.{position:05}", "position": position} for position in (1, 4)),
    *({"action": "cap", "by": column, "most": 4} for column in ("source", "authors")),
]
_PAGE = [{"list": name, "limit": 4, "client": name} for name in ("read-next", "trending", "latest")]
_ORIGIN = "https://example.org"
_CONNECTIONS, _TURNS = 32, 2
_BARE = ("uvicorn", "benchmarks.bare:app", "--app-dir=.", "--no-access-log")


def main(folder: Path, seconds: int = 10) -> None:
    """The site is built in FOLDER the first time. The measurements run on a copy."""
    if not folder.exists():
        _build(Home(folder))
    with (
        _copy(folder) as (home, key),
        server(home, *_BARE) as (peer, _),
        server(home, "cli", "serve") as (ours, _),
        httpx.Client(base_url=f"http://127.0.0.1:{ours}/v1", headers={"Authorization": f"Bearer {key}"}) as api,
    ):
        for start in range(0, USERS // 10, 1000):  # A tenth of the users have been active since the release.
            rows = [
                {"user_id": f"reader-{10 * user:04}", "item_id": f"10.5555/synth.{user:05}"}
                for user in range(start, start + 1000)
            ]
            api.post("/events", json=rows).raise_for_status()
        load = _Load(peer, ours, key, seconds)
        rate = load.compare("Single lists", reading(key, USERS, QUERY), target=0.15)
        load.compare_latencies(rate / 2)
        _compare_pages(home, api, load)
        _compare_rules(api, load)


@dataclass(frozen=True)
class _Load:
    """Runs of wrk against the peer's port or ours. Ours also gets 200 events a second meanwhile."""

    peer: int
    ours: int
    key: str
    seconds: int

    def run(self, port: int, script: str) -> Measured:
        wrk(port, script, 2)  # To warm up.
        with ThreadPoolExecutor() as pool:
            if port == self.ours:
                pool.submit(wrk, port, posting(self.key, USERS, ITEMS, 10, pause_ms=45), self.seconds, 1)
            return wrk(port, script, self.seconds, _CONNECTIONS)

    def compare(self, name: str, script: str, target: float) -> float:
        bare, served = (self.run(port, script).rate for port in (self.peer, self.ours))
        print(f"{name}: {served:,.0f} a second; bare {bare:,.0f}; ratio {served / bare:.3f} (target: {target})")
        return served

    def compare_latencies(self, rate: float) -> None:
        script = reading(self.key, USERS, QUERY, pause_ms=1000 * _CONNECTIONS / rate - 1)
        bare, served = (self.run(port, script).p99_ms for port in (self.peer, self.ours))
        print(f"p99 at half that rate: {served:.1f} ms; bare {bare:.1f} ms; ratio {served / bare:.1f}")


@contextmanager
def _copy(folder: Path) -> Iterator[tuple[Home, str]]:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        home = Home(scratch)
        shutil.copytree(folder / "lake", home.path / "lake", copy_function=os.link)
        shutil.copy(folder / "state.db", home.path)
        (home.path / "suggestry.toml").write_text("[browser]\nrequests_per_minute = 100_000_000\n")
        with home.state.write() as db:
            key = create_key(db, Scope.WRITE)
        yield home, key


def _compare_pages(home: Home, api: httpx.Client, load: _Load) -> None:
    """The widget's requests, under each of the 500 most read items."""
    key = suggestry(home, "keys", "create", "--scope", "browser", "--origin", _ORIGIN).decode().strip()
    strangers, query = [], {"limit": "100"}
    for _ in range(5):
        chart = api.get("/popular", params=query).raise_for_status().json()
        strangers += [{"lists": _PAGE, "item_id": each["resource"]["id"]} for each in chart["recommendations"]]
        query["cursor"] = chart["next_cursor"]
    tokens = (api.post(f"/users/reader-{user:04}/token").json()["token"] for user in range(0, USERS, 49))
    members = [page | {"consent": True, "member_token": token} for page, token in zip(cycle(strangers), tokens)]
    load.compare("Pages for readers with no consent", asking_for_pages(key, _ORIGIN, strangers), target=0.3)
    load.compare("Pages for members", asking_for_pages(key, _ORIGIN, members), target=0.07)


def _compare_rules(api: httpx.Client, load: _Load) -> None:
    """Runs with and without the rules take turns, so that a drift in the machine's speed falls on both."""
    script, without, ruled = reading(load.key, USERS, QUERY), 0.0, 0.0
    for _ in range(_TURNS):
        without += load.run(load.ours, script).rate / _TURNS
        for number, rule in enumerate(TWENTY_RULES):
            api.put(f"/rules/{number}", json=rule).raise_for_status()
        ruled += load.run(load.ours, script).rate / _TURNS
        for number in range(len(TWENTY_RULES)):
            api.delete(f"/rules/{number}").raise_for_status()
    print(f"Twenty rules: {ruled:,.0f} a second; none {without:,.0f}; ratio {ruled / without:.2f} (target: 0.9)")


def import_site(home: Home, *, users: int, items: int, events: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for table, rows in vars(generate_site(users=users, items=items, events=events)).items():
            rows.write_parquet(path := Path(scratch, f"{table}.parquet"))
            import_files(home, TABLES[table], [path])


def _build(home: Home) -> None:
    import_site(home, users=USERS, items=ITEMS, events=EVENTS)
    (home.path / "suggestry.toml").write_text('[releases]\napproval = "automatic"\n')
    suggestry(home, "run")
    with closing(home.state.direct()) as db:
        db.rows("PRAGMA wal_checkpoint(TRUNCATE)", ())


if __name__ == "__main__":
    typer.run(main)
