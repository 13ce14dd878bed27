"""Dagster's daemon, which runs the sensors and the schedule, and is started again if it stops or hangs."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg

from cli.processes import python_module
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.notices import notify

_POLL_SECONDS = 1
_SILENT_SECONDS = 900
"""A healthy daemon writes a heartbeat about every 30 seconds."""
_LONGEST_PAUSE_SECONDS = 60
# A code server warns whenever it is replaced, which is every minute.
_QUIET = ("--log-level", "warning", "--code-server-log-level", "error")

logger = logging.getLogger(__name__)


@contextmanager
def watched_daemon(home: Home, instance: dg.DagsterInstance, workspace: Path) -> Iterator[None]:
    ending = threading.Event()
    watcher = threading.Thread(target=_keep_running, args=(home, instance, workspace, ending))
    watcher.start()
    try:
        yield
    finally:
        ending.set()
        watcher.join()


def _keep_running(home: Home, instance: dg.DagsterInstance, workspace: Path, ending: threading.Event) -> None:
    pause = 0.0
    while not ending.wait(pause):
        started = time.monotonic()
        if not (problem := _run(instance, workspace, ending)):
            return
        is_flapping = time.monotonic() - started < _SILENT_SECONDS
        pause = min(2 * pause + 1, _LONGEST_PAUSE_SECONDS) if is_flapping else 0
        text = f"Dagster's daemon {problem}. Schedules and publishing wait while it is started again."
        logger.warning("%s", text)
        with suppress(SuggestryError):  # The database may be why it stopped.
            notify(home.state, home.settings.notices, f"daemon:{time.time() // 3600:.0f}", text)


def _run(instance: dg.DagsterInstance, workspace: Path, ending: threading.Event) -> str | None:
    """Run one daemon. Returns what became of it, or None if it lasted until the end."""
    try:
        with python_module("dagster._daemon", "run", "--workspace", workspace, *_QUIET) as daemon:
            next_check = time.monotonic() + _SILENT_SECONDS
            while not ending.wait(_POLL_SECONDS):
                if (status := daemon.poll()) is not None:
                    return f"stopped with status {status}"
                if time.monotonic() >= next_check:
                    if is_silent(instance):
                        return "stopped sending heartbeats"
                    next_check = time.monotonic() + _SILENT_SECONDS / 10
    except OSError as error:
        return f"could not start ({error})"
    return None


def is_silent(instance: dg.DagsterInstance) -> bool:
    try:
        beats, since = instance.get_daemon_heartbeats(), time.time() - _SILENT_SECONDS
    except Exception:  # With Dagster's database away, a new daemon would do no better.
        return False
    return any(kind not in beats or beats[kind].timestamp < since for kind in instance.get_required_daemon_types())
