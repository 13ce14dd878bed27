"""`suggestry up` with nothing to do, beside `dagster dev` on the same definitions. For Linux."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.api import import_site
from benchmarks.commands import environment, suggestry
from cli.processes import free_port, python_module
from resources.instance import PROJECT
from suggestry.site.home import Home

_SAMPLES = 10


class Usage(NamedTuple):
    cores: float
    bytes: float


def main(folder: Path, settle: int = 90, seconds: int = 180, peer: bool = True) -> None:
    """A small site is built in FOLDER the first time. Each contender settles, and is then watched for `seconds`."""
    home = Home(folder)
    if not home.exists():
        import_site(home, users=2_000, items=1_000, events=20_000)
        home.settings_file.write_text('[releases]\napproval = "automatic"\n')
    suggestry(home, "run")
    api_port, ui_port = free_port("127.0.0.1", 0), free_port("127.0.0.1", 0)
    ours = _watch(home, ["cli", "up", "--port", api_port, "--ui-port", ui_port], settle, seconds)
    print(f"suggestry up: {ours.cores:.1%} of a core, {ours.bytes / 1e9:.2f} GB (target: 5%)")
    if peer:
        options = ["--workspace", PROJECT / "workspace.yaml", "--port", ui_port]
        theirs = _watch(home, ["dagster", "dev", *options], settle, seconds)
        print(f"dagster dev, which serves no lists: {theirs.cores:.1%} of a core, {theirs.bytes / 1e9:.2f} GB")
        print(f"ratios: {ours.cores / theirs.cores:.2f} in processor time, {ours.bytes / theirs.bytes:.2f} in memory")


def _watch(home: Home, command: list[object], settle: int, seconds: int) -> Usage:
    """The mean usage of a module's process and all its descendants."""
    folder = home.folder("dagster")
    variables = environment(home) | {"DAGSTER_HOME": os.fspath(folder)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with python_module(str(command[0]), *command[1:], env=variables, cwd=folder, **quiet) as process:
        root = psutil.Process(process.pid)
        time.sleep(settle)
        start, before, memory = time.monotonic(), _processor_seconds(root), []
        for _ in range(_SAMPLES):
            time.sleep(seconds / _SAMPLES)
            memory.append(sum(each.memory_full_info().pss for each in _tree(root)))
        if process.poll() is not None:
            sys.exit(f"{command[0]} {command[1]} has stopped.")
        return Usage((_processor_seconds(root) - before) / (time.monotonic() - start), mean(memory))


def _processor_seconds(root: psutil.Process) -> float:
    """A process that has ended is counted in its parent's times."""
    times = [each.cpu_times() for each in _tree(root)]
    return float(sum(each.user + each.system + each.children_user + each.children_system for each in times))


def _tree(root: psutil.Process) -> list[psutil.Process]:
    return [each for each in (root, *root.children(recursive=True)) if each.status() != psutil.STATUS_ZOMBIE]


if __name__ == "__main__":
    typer.run(main)
