"""A connection to PostgreSQL that can give up on a silent server.

A stalled server enforces no `statement_timeout`, and its kernel still answers keepalives, so the client must keep time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

_TICK_SECONDS = 0.1

T = TypeVar("T")


class SilenceError(psycopg.OperationalError):
    pass


class Session(psycopg.Connection[Any]):
    _patience: float | None = None

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Within the block, a silence this long closes the connection. A long answer that keeps coming does not."""
        self._patience = seconds
        try:
            yield
        finally:
            self._patience = None

    def wait(self, gen: PQGen[T], interval: float = _TICK_SECONDS, timeout: float | None = None) -> T:
        return super().wait(self._limited(gen, self._patience, interval) if self._patience else gen, interval, timeout)

    def _limited(self, exchange: PQGen[T], patience: float, interval: float) -> PQGen[T]:
        silence = 0.0
        try:
            awaited = next(exchange)
            while silence < patience:
                ready = yield awaited
                silence = 0 if ready else silence + interval
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
        self.close()
        raise SilenceError(f"no answer in {patience:g} s")
