"""A whole build of a generated site on two one-core Dask workers, beside the same on one. For Linux.

The build's own process and the scheduler get no core of their own. On two cores, that counts against the two workers.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.commands import suggestry
from benchmarks.stages import GB, measure
from cli.processes import free_port, python_module
from suggestry.data.synthetic.site import generate_site
from suggestry.site.home import Home

_EVENTS_PER_USER, _ITEMS_PER_EVENT, _WARM_UP_EVENTS = 20, 0.05, 3000
_LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_ONE_THREAD = dict.fromkeys(("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def main(events: int = 250_000) -> None:
    if len(cores := sorted(os.sched_getaffinity(0))[:2]) < 2:
        sys.exit("This needs two cores.")
    port = free_port("127.0.0.1", 0)
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(_dask("scheduler", "--port", port))
        client = stack.enter_context(import_module("distributed").Client(address, timeout=60, set_as_default=False))
        second = stack.enter_context(ExitStack())
        workers = [
            owner.enter_context(_worker(address, core, folder))
            for owner, core in zip((stack, second), cores, strict=True)
        ]
        warm_up, site = _import(folder / "warm-up", _WARM_UP_EVENTS, address), _import(folder / "two", events, address)
        copy = Home(shutil.copytree(site.path, folder / "one"))
        client.wait_for_workers(2, timeout=60)
        suggestry(warm_up, "run")  # So that neither figure has the workers' imports.
        two, made_by_two = _build(site, workers)
        second.close()
        one, made_by_one = _build(copy, workers[:1])
    if made_by_one != made_by_two:
        sys.exit(f"The candidates differ: {made_by_one} and {made_by_two}.")
    print(f"Two workers are {one / two:.2f} times as fast as one, and make the same candidate.")


def _import(folder: Path, events: int, scheduler: str) -> Home:
    site = generate_site(users=events // _EVENTS_PER_USER, items=round(events * _ITEMS_PER_EVENT), events=events)
    home = Home(folder)
    (home.folder() / "suggestry.toml").write_text(f'[compute]\nscheduler = "{scheduler}"\n')
    for table, rows in vars(site).items():
        rows.write_parquet(file := folder.with_suffix(".parquet"))
        suggestry(home, "import", table, file)
    return home


def _build(home: Home, workers: list[psutil.Process]) -> tuple[float, str]:
    """Its seconds, and its candidate."""

    def used() -> float:
        return float(sum(sum(worker.cpu_times()[:2]) for worker in workers))

    before, cost = used(), measure(home, "run")
    print(
        f"{len(workers)} at work: {cost.seconds:.1f} s. The build's process used {cost.processor_seconds:.1f} s of CPU "
        f"and {cost.peak / GB:.2f} GB, and the workers {used() - before:.1f} s and, so far, at most "
        f"{max(map(_peak, workers)) / GB:.2f} GB each.",
        flush=True,
    )
    return cost.seconds, json.loads(suggestry(home, "run", "--json"))["candidate"]


def _peak(process: psutil.Process) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])


@contextmanager
def _worker(address: str, core: int, folder: Path) -> Iterator[psutil.Process]:
    options = (address, "--no-nanny", "--nthreads", 1, "--memory-limit", 0, "--local-directory", folder)
    pin = partial(os.sched_setaffinity, 0, {core})
    with _dask("worker", *options, env=os.environ | _ONE_THREAD, preexec_fn=pin) as worker:
        yield worker


@contextmanager
def _dask(command: str, *arguments: object, **options: Any) -> Iterator[psutil.Process]:
    module = f"distributed.cli.dask_{command}"
    with python_module(module, *arguments, *_LOOPBACK_ONLY, stderr=subprocess.DEVNULL, **options) as process:
        yield psutil.Process(process.pid)


if __name__ == "__main__":
    typer.run(main)
