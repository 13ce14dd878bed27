"""BLAS splits sums among its threads, so their number would change the last bits of a result."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with threadpool_limits(1, "blas"):
        yield
