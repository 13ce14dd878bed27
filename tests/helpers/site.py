"""A site under test, driven as its team would drive it: through files and the command line."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import httpx
import polars as pl
import pytest
from dagster import DagsterInstance

from cli.main import main
from cli.processes import free_port, python_module
from suggestry.site.home import Home

PROJECT = Path(__file__).parents[2]
os.environ.setdefault("SUGGESTRY_HOME", "")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Site:
    def __init__(self, folder, *, history=False):
        """Without `history`, Dagster logs the runs made in this process to memory, which is several times quicker."""
        self.folder, self._history = folder, history
        self.path = folder / "home"
        self._numbers = count()
        folder.mkdir(parents=True, exist_ok=True)

    @property
    def home(self):
        return Home(self.path)

    @property
    def environment(self):
        return os.environ | {"SUGGESTRY_HOME": str(self.path)}

    def copy(self, folder, **options):
        shutil.copytree(self.path, folder / "home")
        return Site(folder, **options)

    def __call__(self, *arguments, status=0):
        out, err = io.StringIO(), io.StringIO()
        with (
            _home_variable(self.path),
            nullcontext() if self._history else patch("resources.instance.open_instance", _in_memory),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as stopped,
        ):
            main([str(each) for each in arguments])
        return _expect(Outcome(stopped.value.code, out.getvalue(), err.getvalue()), status)

    def in_new_process(self, *arguments, status=0, **variables):
        command = [sys.executable, "-P", "-m", "cli", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment | variables, capture_output=True, text=True)
        return _expect(Outcome(done.returncode, done.stdout, done.stderr), status)

    def file(self, content, name=None):
        """A frame as Parquet, or text as CSV unless the name says otherwise."""
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path := self.folder / f"{next(self._numbers)}.parquet")
        else:
            path = self.folder / (name or f"{next(self._numbers)}.csv")
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, table, content, *options, status=0):
        return self("import", table, self.file(content), *options, status=status)

    def configure(self, toml):
        (self.home.folder() / "suggestry.toml").write_text(toml)

    def run(self, *options, status=0):
        return self("run", "--json", *options, status=status).json

    def release(self):
        candidate = self.run()["candidate"]
        self("approve", candidate)
        return candidate

    def live(self):
        return self("releases", "--json").json["live"]

    def lists(self, *options):
        self("export", "recommendations", path := self.folder / "lists.parquet", *options)
        return pl.read_parquet(path)

    def key(self, scope):
        return self("keys", "create", "--scope", scope).out.removesuffix("\n")

    @contextmanager
    def server(self, command, *options, probe="/health"):
        """A client of `serve` or `ui`, whose output goes to `<command>.log`."""
        port = free_port("127.0.0.1", 0)
        with (
            (self.folder / f"{command}.log").open("wb") as log,
            python_module(
                "cli", command, "--port", port, *options, env=self.environment, stdout=log, stderr=log
            ) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
        ):
            client.process = process
            eventually(lambda: client.get(probe).is_success, seconds=120)
            yield client


@contextmanager
def _home_variable(path):
    """Not `patch.dict`, which rebuilds the C environment, and can crash a thread in which polars is reading it."""
    before, os.environ["SUGGESTRY_HOME"] = os.environ["SUGGESTRY_HOME"], str(path)
    try:
        yield
    finally:
        os.environ["SUGGESTRY_HOME"] = before


def _in_memory(home):
    return DagsterInstance.ephemeral()


def _expect(outcome, status):
    assert outcome.status == status, outcome.out + outcome.err
    return outcome


def eventually(condition, seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except httpx.TransportError:
            pass
        time.sleep(0.05)
    pytest.fail(f"The condition did not hold within {seconds} s.")


def computed(report):
    """What a run computed, or a plan would, as `asset` or `asset[partition]`."""
    nodes = report["computed"] if "computed" in report else report["plan"]
    return {each["asset"] + (f"[{each['partition']}]" if each["partition"] else "") for each in nodes}


def failed(report):
    return {check["name"] for check in report["checks"] if not check["passed"]}
