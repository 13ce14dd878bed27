"""The real command, and servers, each in a process of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx

from cli.processes import free_port, python_module
from suggestry.site.home import HOME_VARIABLE, Home


class Server(NamedTuple):
    port: int
    pid: int


def environment(home: Home) -> dict[str, str]:
    return os.environ | {HOME_VARIABLE: str(home.path)}


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", "cli", *map(str, arguments)]


def suggestry(home: Home, *arguments: object) -> bytes:
    """What it prints."""
    return subprocess.check_output(command_line(*arguments), env=environment(home))


@contextmanager
def server(home: Home, *module_and_options: str) -> Iterator[Server]:
    """On loopback, from when it is ready."""
    port = free_port("127.0.0.1", 0)
    with python_module(
        *module_and_options, "--port", port, env=environment(home), stderr=subprocess.DEVNULL
    ) as process:
        yield when_ready(process, port)


def when_ready(process: "subprocess.Popen[bytes]", port: int) -> Server:
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as api:
        while not _is_ready(api):
            if process.poll() is not None:
                sys.exit(f"The server has stopped: {process.args!r}")
            time.sleep(0.05)
    return Server(port, process.pid)


def _is_ready(api: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return not api.get("/ready").is_server_error  # A peer has no such route.
    return False
