"""Posts of 100 events to one worker, beside another version of Suggestry. Needs wrk."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil  # type: ignore[import-untyped]
import typer

from benchmarks.commands import Server, environment, when_ready
from benchmarks.load import posting, wrk
from cli.processes import free_port
from suggestry.data.synthetic.site import generate_site
from suggestry.site.home import Home

_USERS, _ITEMS, _EVENTS = 5_000, 2_000, 50_000
_BATCH, _CONNECTIONS = 100, 4


@dataclass(frozen=True)
class Contender:
    """A running worker, and a key that may write to it."""

    server: Server
    key: str

    def post(self, seed: int, seconds: int) -> tuple[float, float]:
        """Post for a while. Returns how many events were taken, and the processor time of storing and applying them."""
        worker, port = psutil.Process(self.server.pid), self.server.port
        before = sum(worker.cpu_times()[:2])
        script = f"math.randomseed({seed})" + posting(self.key, _USERS, _ITEMS, _BATCH)
        events = wrk(port, script, seconds, _CONNECTIONS).rate * seconds * _BATCH
        # A worker applies every new event before it answers.
        headers = {"Authorization": f"Bearer {self.key}"}
        httpx.get(f"http://127.0.0.1:{port}/v1/popular", headers=headers).raise_for_status()
        return events, sum(worker.cpu_times()[:2]) - before


def main(folder: Path, peer: Path, seconds: int = 5, turns: int = 5) -> None:
    """PEER is the other version's `suggestry` command. Each version builds a small site in FOLDER the first time."""
    commands = {"ours": Path(sys.executable).with_name("suggestry"), "peer": peer}
    for name, command in commands.items():
        if not (folder / name).exists():
            _build(command, Home(folder / name))
    events, used = dict.fromkeys(commands, 0.0), dict.fromkeys(commands, 0.0)
    with ExitStack() as stack:
        workers = {name: stack.enter_context(_serving(command, folder / name)) for name, command in commands.items()}
        for worker in workers.values():  # To warm up.
            worker.post(0, 1)
        for turn in range(1, turns + 1):
            for name, worker in workers.items():
                taken, processor_seconds = worker.post(turn, seconds)
                events[name] += taken
                used[name] += processor_seconds
    for unit, rates in {
        "second": [events[name] / (turns * seconds) for name in commands],
        "processor second": [events[name] / used[name] for name in commands],
    }.items():
        print(f"events a {unit}: {rates[0]:,.0f}; the peer {rates[1]:,.0f}; ratio {rates[0] / rates[1]:.2f}")


def _build(command: Path, home: Home) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for table, rows in vars(generate_site(users=_USERS, items=_ITEMS, events=_EVENTS)).items():
            rows.write_parquet(path := Path(scratch, f"{table}.parquet"))
            _run(command, home, "import", table, str(path))
    home.settings_file.write_text('[releases]\napproval = "automatic"\n')
    _run(command, home, "run")


@contextmanager
def _serving(command: Path, site: Path) -> Iterator[Contender]:
    """A worker on a copy of a site."""
    with tempfile.TemporaryDirectory(dir=site.parent) as scratch:
        home, port = Home(shutil.copytree(site, scratch, dirs_exist_ok=True)), free_port("127.0.0.1", 0)
        key = _run(command, home, "keys", "create", "--scope", "write").strip()
        serve = [str(command), "serve", "--port", str(port)]
        with subprocess.Popen(serve, env=environment(home), stderr=subprocess.DEVNULL) as process:
            try:
                yield Contender(when_ready(process, port), key)
            finally:
                process.terminate()


def _run(command: Path, home: Home, *arguments: str) -> str:
    return subprocess.check_output([command, *arguments], env=environment(home), text=True)


if __name__ == "__main__":
    typer.run(main)
