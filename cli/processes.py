"""Child processes and ports, for the commands that run servers."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from suggestry.core.errors import SuggestryError

_SECONDS_TO_STOP = 30


def interrupt_on_signals() -> None:
    """Make SIGTERM act as Ctrl-C does, and Ctrl-C work where a shell's `&` has turned it off."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def python_module(module: str, *arguments: object, **options: object) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a module until the block ends, and then stop it and its own children as Ctrl-C would.

    It gets its own session, so that Ctrl-C reaches it only once, through us.
    """
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    with subprocess.Popen(command, start_new_session=True, stdin=subprocess.DEVNULL, **options) as child:  # type: ignore[call-overload]
        try:
            yield child
        finally:
            _signal_group(child.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_STOP)
            _signal_group(child.pid, signal.SIGKILL)


def _signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The group has ended. macOS reports that as the latter.
        os.killpg(leader, number)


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
