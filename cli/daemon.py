"""Keep the pipeline's processes running: Dagster's daemon, which runs the sensors and the schedule, and `ui`."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cli.processes import SECONDS_TO_STOP, python_module
from suggestry.core.errors import SuggestryError
from suggestry.site.home import Home
from suggestry.storage.notices import NoticeSettings, notify

if TYPE_CHECKING:
    import dagster as dg

_POLL_SECONDS = 1
_SILENT_SECONDS = 900
"""A healthy daemon writes a heartbeat about every 30 seconds."""
_LONGEST_PAUSE_SECONDS = 60
_SECONDS_FOR_DAGSTER = SECONDS_TO_STOP / 3
"""`ui` must stop both the daemon and the code server before it is killed itself, or they would be left running."""

logger = logging.getLogger(__name__)


def watched_daemon(home: Home, instance: "dg.DagsterInstance", workspace: Path) -> AbstractContextManager[None]:
    from resources.dagster_internals import DAEMON_MODULE

    command = (DAEMON_MODULE, "run", "--workspace", str(workspace), "--log-level", "warning")
    return watched(home, "Dagster's daemon", command, lambda: is_silent(instance))


def watched_ui(home: Home, host: str, port: int) -> AbstractContextManager[None]:
    return watched(home, "The Dagster UI", ("cli", "ui", "--host", host, "--port", str(port)), patience=SECONDS_TO_STOP)


@contextmanager
def watched(
    home: Home,
    name: str,
    command: Sequence[str],
    is_hung: Callable[[], bool] = lambda: False,
    patience: float = _SECONDS_FOR_DAGSTER,
) -> Iterator[None]:
    """Run a module until the block ends. If it stops or hangs, tell the team and start it again."""
    ending = threading.Event()

    def keep_running() -> None:
        pause = 0.0
        while not ending.wait(pause):
            started = time.monotonic()
            if not (problem := _run(command, is_hung, ending, patience)):
                return
            is_flapping = time.monotonic() - started < _SILENT_SECONDS
            pause = min(2 * pause + 1, _LONGEST_PAUSE_SECONDS) if is_flapping else 0
            text = f"{name} {problem}. Schedules and publishing wait while it is started again."
            logger.warning("%s", text)
            with suppress(SuggestryError, OSError):  # The database or the settings may be why it stopped.
                notify(home.state, home.section("notices", NoticeSettings), f"daemon:{time.time() // 3600:.0f}", text)

    (watcher := threading.Thread(target=keep_running)).start()
    try:
        yield
    finally:
        ending.set()
        watcher.join()


def _run(command: Sequence[str], is_hung: Callable[[], bool], ending: threading.Event, patience: float) -> str | None:
    """Run one process until `ending` is set, and return None. If it fails before that, return what went wrong."""
    try:
        with python_module(*command, patience=patience) as process:
            next_check = time.monotonic() + _SILENT_SECONDS
            while not ending.wait(_POLL_SECONDS):
                if (status := process.poll()) is not None:
                    return f"stopped with status {status}"
                if time.monotonic() >= next_check:
                    if is_hung():
                        return "stopped sending heartbeats"
                    next_check = time.monotonic() + _SILENT_SECONDS / 10
    except OSError as error:
        return f"could not start ({error})"
    return None


def is_silent(instance: "dg.DagsterInstance") -> bool:
    try:
        beats, since = instance.get_daemon_heartbeats(), time.time() - _SILENT_SECONDS
    except Exception:  # If Dagster's database is unreachable, restarting the daemon would not help.
        return False
    return any(kind not in beats or beats[kind].timestamp < since for kind in instance.get_required_daemon_types())
