"""The demo's API and Dagster UI, each in a process of its own."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from cli.processes import free_port, python_module
from cli.servers import API_PORT, LOOPBACK, UI_PORT
from suggestry.core.errors import SuggestryError
from suggestry.site.home import HOME_VARIABLE, Home


def url_of(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


def write_addresses(home: Home, api: int, ui: int) -> None:
    """Write the servers' actual ports into the settings, so that links work when the default ports were taken."""
    with (home.path / "suggestry.toml").open("a") as settings:
        settings.write(f'\n[mail]\npublic_url = "{url_of(api)}"\n\n[notices]\nui_url = "{url_of(ui)}"\n')


@dataclass(frozen=True)
class Servers:
    api: str
    ui: str
    """`api` and `ui` are the servers' base URLs."""
    processes: "list[subprocess.Popen[bytes]]"
    log: Path

    def pause(self) -> None:
        time.sleep(0.25)
        if any(server.poll() is not None for server in self.processes):
            raise SuggestryError(f"A server has stopped. See {self.log}.")

    def wait_until_ready(self) -> None:
        with httpx.Client(trust_env=False) as client:

            def answers(url: str) -> bool:
                with suppress(httpx.TransportError):
                    return client.get(url).is_success
                return False

            while not (answers(f"{self.api}/ready") and answers(f"{self.ui}/server_info")):
                self.pause()


@contextmanager
def starting_servers(home: Home) -> Iterator[Servers]:
    api, ui, log = free_port(LOOPBACK, API_PORT), free_port(LOOPBACK, UI_PORT), home.path / "servers.log"
    write_addresses(home, api, ui)
    with ExitStack() as stack:
        options: dict[str, Any] = {
            "env": os.environ | {HOME_VARIABLE: str(home.path)},
            "stdout": stack.enter_context(log.open("wb")),
            "stderr": subprocess.STDOUT,
        }
        processes = [
            stack.enter_context(python_module("cli", command, "--port", port, **options))
            for command, port in (("serve", api), ("ui", ui))
        ]
        yield Servers(url_of(api), url_of(ui), processes, log)
