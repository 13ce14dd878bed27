"""A limit of one BLAS thread, since their number would change the last bits of a sum."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with threadpool_limits(1, "blas"):
        yield
