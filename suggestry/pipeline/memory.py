"""Give freed memory back to the system, so that a stage's peak does not sit on what earlier ones left behind."""

import ctypes
import gc

import pyarrow as pa

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
"""Only glibc has `malloc_trim`. Without the call, it keeps the memory that each thread has freed."""


def release_unused(*, cycles: bool = False) -> None:
    """Release freed memory. With `cycles`, collect garbage first, which takes some tenths of a second."""
    if cycles:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if _trim:
        _trim(0)
