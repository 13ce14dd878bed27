"""One worker beside a bare Litestar handler, and posts beside SQLite's own rate. Needs wrk."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import typer

from benchmarks.commands import server, suggestry
from benchmarks.load import Measured, posting, reading, wrk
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
_CONNECTIONS, _TURNS = 32, 3
_BARE = ("uvicorn", "benchmarks.bare:app", "--app-dir=.", "--no-access-log")


def main(folder: Path, seconds: int = 10) -> None:
    """The site is built in FOLDER the first time. Each measurement runs on a copy."""
    if not folder.exists():
        import_site(Home(folder), users=USERS, items=ITEMS, events=EVENTS)
    _switch_live_graph(Home(folder), enabled=False)
    with _copy(folder) as (home, key), server(home, *_BARE) as (peer, _), server(home, "cli", "serve") as (ours, _):
        print("With the live graph off:")
        _compare_reads(peer, ours, key, seconds)
    _switch_live_graph(Home(folder), enabled=True)
    with _copy(folder) as (home, key), server(home, *_BARE) as (peer, _), server(home, "cli", "serve") as (ours, _):
        for start in range(0, USERS // 10, 1000):
            rows = [
                {"user_id": f"reader-{10 * user:04}", "item_id": f"10.5555/synth.{user:05}"}
                for user in range(start, start + 1000)
            ]
            httpx.post(
                f"http://127.0.0.1:{ours}/v1/events", json=rows, headers={"Authorization": f"Bearer {key}"}
            ).raise_for_status()
        print("With it on, and a tenth of the users active since the release (target: a ratio of 0.2):")
        _compare_reads(peer, ours, key, seconds)
        _compare_rules(ours, key, seconds)
        posts = 100 * wrk(ours, posting(key, USERS, ITEMS, 100), seconds, connections=4).rate
        own = _sqlite_rate(home.path / "peer.db", seconds)
        print(f"posts of 100: {posts:,.0f} events/s; SQLite alone {own:,.0f} (target: {min(20_000, own / 2):,.0f})")


@contextmanager
def _copy(folder: Path) -> Iterator[tuple[Home, str]]:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        home = Home(scratch)
        shutil.copytree(folder / "lake", home.path / "lake", copy_function=os.link)
        shutil.copy(folder / "state.db", home.path)
        with home.state.write() as db:
            key = create_key(db, Scope.WRITE)
        yield home, key


def _compare_reads(peer: int, ours: int, key: str, seconds: int) -> None:
    def read(port: int, rate: float | None = None) -> Measured:
        script = reading(key, USERS, QUERY, 1000 * _CONNECTIONS / rate - 1 if rate else 0)
        with ThreadPoolExecutor() as pool:
            if port == ours:  # Ten events every 50 ms.
                pool.submit(wrk, ours, posting(key, USERS, ITEMS, 10, pause_ms=45), seconds, 1)
            return wrk(port, script, seconds, _CONNECTIONS)

    for port in (peer, ours):  # To warm up.
        wrk(port, reading(key, USERS, QUERY), 2)
    bare, served = read(peer), read(ours)
    print(f"{served.rate:,.0f} requests/s; bare {bare.rate:,.0f}; ratio {served.rate / bare.rate:.2f}")
    bare, served = read(peer, served.rate / 2), read(ours, served.rate / 2)
    print(
        f"p99: {served.p99_ms:.2f} ms at {served.rate:,.0f} requests/s; bare {bare.p99_ms:.2f} ms at {bare.rate:,.0f}; "
        f"ratio {served.p99_ms / bare.p99_ms:.1f} (target: at most 10)"
    )


def _compare_rules(port: int, key: str, seconds: int) -> None:
    """Runs with and without the rules take turns, so that a drift in the machine's speed falls on both."""
    script, without, ruled = reading(key, USERS, QUERY), 0.0, 0.0
    with httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", headers={"Authorization": f"Bearer {key}"}) as api:
        for _ in range(_TURNS):
            without += wrk(port, script, seconds, _CONNECTIONS).rate / _TURNS
            for number, rule in enumerate(TWENTY_RULES):
                api.put(f"/rules/{number}", json=rule).raise_for_status()
            wrk(port, script, 2)
            ruled += wrk(port, script, seconds, _CONNECTIONS).rate / _TURNS
            for number in range(len(TWENTY_RULES)):
                api.delete(f"/rules/{number}").raise_for_status()
    print(f"twenty rules: {ruled:,.0f} requests/s; none {without:,.0f}; ratio {ruled / without:.2f} (target: over 0.9)")


def import_site(home: Home, *, users: int, items: int, events: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for table, rows in vars(generate_site(users=users, items=items, events=events)).items():
            rows.write_parquet(path := Path(scratch, f"{table}.parquet"))
            import_files(home, TABLES[table], [path])


def _switch_live_graph(home: Home, *, enabled: bool) -> None:
    settings = f'[releases]\napproval = "automatic"\nkeep = 1\n[live]\nenabled = {str(enabled).lower()}\n'
    settings += "[checks]\nmax_quality_fall = 1\n"  # Switching it off does make the lists worse.
    (home.path / "suggestry.toml").write_text(settings)
    suggestry(home, "run")
    with closing(home.state.direct()) as db:
        db.rows("PRAGMA wal_checkpoint(TRUNCATE)", ())


def _sqlite_rate(path: Path, seconds: int) -> float:
    """Plain rows, with no index to find retries by, at the log's durability."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (id INTEGER PRIMARY KEY, entry)"
        )
        batch, rows, start = [(b"x" * 130,)] * 100, 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            with db:
                rows += db.executemany("INSERT INTO log (entry) VALUES (?)", batch).rowcount
    return rows / elapsed


if __name__ == "__main__":
    typer.run(main)
