"""Compile Numba's kernels on a spare core, after an install. A child process fills the cache that this one reads."""

import gc
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from cli.processes import interrupt_on_signals, python_module


@contextmanager
def compiling_ahead() -> Iterator[Callable[[], None]]:
    """Start the child when a kernel is first missing from the cache, or when asked to. It stops as the block ends.

    Nothing waits for it, or depends on it: a kernel that it has not reached is compiled where it is needed.
    """
    import polars as pl
    from numba.core import event

    with ExitStack() as stack:

        @cache
        def start() -> None:
            if pl.thread_pool_size() > 1:
                with suppress(OSError):
                    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                    child = stack.enter_context(python_module("cli.compiling", **quiet))
                    threading.Thread(target=child.wait, daemon=True).start()  # Or a service would keep a zombie.

        class OnMiss(event.Listener):
            def on_start(self, compiling: Any) -> None:
                if compiling.data["dispatcher"].__module__.startswith("suggestry."):
                    start()

            def on_end(self, _: Any) -> None:
                pass

        with event.install_listener("numba:compile", OnMiss()):
            yield start


def _compile() -> None:
    from suggestry.delivery.rehearsal import rehearse

    rehearse()


def _main() -> None:
    interrupt_on_signals()
    gc.set_threshold(100_000)
    from numba.core.compiler_lock import global_compiler_lock

    with suppress(KeyboardInterrupt):
        (compiler := threading.Thread(target=_compile, daemon=True)).start()
        compiler.join()
    # Numba writes a kernel's index and then its code. To stop between the two could leave an older version in use.
    with global_compiler_lock:
        os._exit(0)


if __name__ == "__main__":
    _main()
