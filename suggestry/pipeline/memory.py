"""Give freed memory back to the system, so that a stage's peak does not sit on what earlier ones left behind."""

import ctypes
import gc
import os

import pyarrow as pa

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")

# glibc spreads threads over eight heaps for each processor, and memory that is freed in one is not reused by another.
# A build starts threads for every shard, so each heap would come to hold a whole block's features. One heap for each
# processor is enough. The limit is set on import, since it has no effect once many threads exist.
if _IS_GLIBC and "MALLOC_ARENA_MAX" not in os.environ:
    _libc.mallopt(_M_ARENA_MAX, os.cpu_count() or 1)
# Large arrays stay out of the heaps, where each would leave a hole when it is freed.
if _IS_GLIBC and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
    _libc.mallopt(_M_MMAP_THRESHOLD, 2**22)


def release_unused(*, cycles: bool = False) -> None:
    """Release freed memory. With `cycles`, collect garbage first, which takes some tenths of a second."""
    if cycles:
        gc.collect()
    pa.default_memory_pool().release_unused()
    if _IS_GLIBC:
        _libc.malloc_trim(0)
