"""Two generated sites, one ten times the other, through `import`, `run`, `serve` and the next day. For Linux."""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, date, datetime
from multiprocessing import get_context
from pathlib import Path

import httpx
import polars as pl
import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.commands import server
from benchmarks.stages import GB, Cost, measure
from suggestry.data.synthetic.site import generate_site
from suggestry.data.tables import TABLES
from suggestry.releases.gate import gate_state
from suggestry.site.home import Home
from suggestry.storage.keys import Scope, create_key

EVENTS_PER_USER, ITEMS_PER_EVENT, DAYS = 20, 0.015, 45
NEXT_DAY = date(2026, 1, 1)
_WARM_UP_EVENTS = 20_000
_REQUESTS = 1000
_RAW = ("imports/events", "raw_events")


def main(folder: Path, events: int = 10_000_000, smaller: bool = True, serve: bool = True) -> None:
    """Builds in FOLDER, which must be new."""
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    folder.mkdir(parents=True)
    print("Warming up, so that no size pays for compiling.")
    _build(folder / "warm-up", _WARM_UP_EVENTS)
    sizes = {"smaller": events // 10, "larger": events} if smaller else {"larger": events}
    costs = {name: _build(folder / name, size) for name, size in sizes.items()}
    for name, size in sizes.items():
        print(f"Releasing the {name} site")
        _approve(home := Home(folder / name / "home"))
        if serve:
            _serve(home, size // EVENTS_PER_USER)
    first, second = costs["larger"], _add_a_day(home, folder / "larger" / "next_day.parquet")
    if smaller:
        growth = first.seconds / costs["smaller"].seconds
        print(f"Ten times the data takes {growth:.1f} times as long (target: at most 12).")
    print(f"Peak memory is {max(first.peak, second.peak) / GB:.2f} GB (target at 10M events: at most 4, aim: 3).")
    print(
        f"The next day takes {second.seconds / first.seconds:.2f} of the first's time, and "
        f"{second.processor_seconds / first.processor_seconds:.2f} of its processor time "
        "(target at 10M events: at most 0.6, aim: 0.33)."
    )


def _build(folder: Path, events: int) -> Cost:
    # In another process, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print(pool.submit(_generate, folder, events).result())
    return _import_and_run(Home(folder / "home"), {table: folder / f"{table}.parquet" for table in TABLES})


def _import_and_run(home: Home, files: dict[str, Path]) -> Cost:
    costs = []
    for table, file in files.items():
        costs.append(measure(home, "import", table, file))
        print(f"  {f'import {table}':50}{costs[-1]}")
    costs.append(measure(home, "run", "--verbose"))
    print(f"  {'run':50}{costs[-1]}")
    seconds, used = sum(each.seconds for each in costs), sum(each.processor_seconds for each in costs)
    whole = Cost(seconds, used, max(each.peak for each in costs))
    print(f"  {'in all':50}{whole}")
    return whole


def _generate(folder: Path, events: int) -> str:
    site = generate_site(
        users=events // EVENTS_PER_USER,
        items=round(events * ITEMS_PER_EVENT),
        events=events * (DAYS + 1) // DAYS,
        days=DAYS + 1,
        end=datetime(NEXT_DAY.year, NEXT_DAY.month, NEXT_DAY.day + 1, tzinfo=UTC),
    )
    later = pl.col("timestamp").dt.date() == NEXT_DAY
    tables = vars(site) | {"events": site.events.filter(~later)}
    folder.mkdir()
    for name, rows in (tables | {"next_day": site.events.filter(later)}).items():
        rows.write_parquet(folder / f"{name}.parquet")
    return ", ".join(f"{rows.height:,} {name}" for name, rows in tables.items())


def _approve(home: Home) -> None:
    with home.state.read() as db:
        candidate = gate_state(db, home.settings).candidate
    print(f"  {'approve':50}{measure(home, 'approve', candidate)}")
    lake, release = _bytes(home, "**/*"), _bytes(home, "validated_recommendations/*")
    print(f"  The lake has {lake / GB:.2f} GB, of which the release is {release / GB:.2f} GB.")


def _serve(home: Home, users: int) -> None:
    with home.state.write() as db:
        key = create_key(db, Scope.READ)
    start, headers = time.perf_counter(), {"Authorization": f"Bearer {key}"}
    with (
        server(home, "cli", "serve") as (port, pid),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as api,
    ):
        ready = time.perf_counter() - start
        for user in range(0, users, max(users // _REQUESTS, 1)):
            api.get(f"/v1/users/reader-{user:04}/recommendations").raise_for_status()
        memory = psutil.Process(pid).memory_info()
    print(
        f"  An API worker is ready in {ready:.1f} s. After {_REQUESTS:,} requests it has "
        f"{(memory.rss - memory.shared) / GB:.2f} GB of its own, and shares {memory.shared / GB:.2f} GB mapped."
    )


def _bytes(home: Home, pattern: str) -> int:
    return sum(path.stat().st_size for path in (home.path / "lake").glob(pattern) if path.is_file())


def _add_a_day(home: Home, file: Path) -> Cost:
    """The system's own access times say what was read. The filtered days, which must be, show that it keeps them."""
    raw, filtered = (
        [path for folder in folders for path in (home.path / "lake" / folder).rglob("*") if path.is_file()]
        for folders in (_RAW, ["filtered_events"])
    )
    for path in raw + filtered:
        os.utime(path, (0, path.stat().st_mtime))
    print(f"Adding {NEXT_DAY}")
    cost = _import_and_run(home, {"events": file})
    read_raw, read_filtered = (
        sum(path.exists() and path.stat().st_atime > 0 for path in paths) for paths in (raw, filtered)
    )
    print(
        f"Of the other days' files, it read {read_raw} of {len(raw)} raw ones (target: none), and {read_filtered} of "
        f"{len(filtered)} filtered ones."
        if read_filtered
        else "This file system keeps no access times, so nothing can be said of what was read."
    )
    return cost


if __name__ == "__main__":
    typer.run(main)
