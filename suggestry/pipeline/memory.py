"""Give freed memory back to the system, so that a stage's peak does not sit on what earlier ones left behind."""

import ctypes
import gc

import pyarrow as pa

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
"""glibc alone has it, and needs it: each thread's arena keeps what was freed in it."""


def release_unused(*, cycles: bool = False) -> None:
    """Looking for `cycles` takes some tenths of a second."""
    if cycles:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if _trim:
        _trim(0)
