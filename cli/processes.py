"""Child processes and ports, for the commands that run servers."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from suggestry.core.errors import SuggestryError

SECONDS_TO_STOP, _SECONDS_FOR_ITS_CHILDREN = 60, 5


def interrupt_on_signals() -> None:
    """Make SIGTERM act as Ctrl-C does, and Ctrl-C work where a shell's `&` has turned it off."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def python_module(
    module: str, *arguments: object, patience: float = SECONDS_TO_STOP, **options: object
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module until the block ends, and then stop it and its own children as Ctrl-C would.

    It gets its own session, so that Ctrl-C reaches it only once, through us. It has `patience` seconds to stop.
    """
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, **options) as child:  # type: ignore[call-overload]
        try:
            yield child
        finally:
            _signal_group(child.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(patience)
            # A build that the module started may outlive it, and needs a moment to record that it was stopped.
            deadline = time.monotonic() + _SECONDS_FOR_ITS_CHILDREN
            while _signal_group(child.pid, 0) and time.monotonic() < deadline:
                time.sleep(0.05)
            _signal_group(child.pid, signal.SIGKILL)


def _signal_group(leader: int, number: int) -> bool:
    """Send a signal to a process group, and say whether the group is still there. Signal 0 only asks."""
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):  # macOS reports a group that has ended with the latter.
        return False
    return True


def require_free_port(host: str, port: int, options: str = "--port or --host") -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise SuggestryError(f"Cannot listen on {host}:{port}: {cause}. Choose another {options}.") from error


def free_port(host: str, preferred: int) -> int:
    """The preferred port or, if that is taken or 0, any other."""
    try:
        with socket.create_server((host, preferred)) as listener:
            return int(listener.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port(host, 0)
