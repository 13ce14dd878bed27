"""The state database's transactions, for code on the event loop."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection

from suggestry.storage.databases import failure
from suggestry.storage.state import State

T = TypeVar("T")

_MOST_IN_A_COMMIT = 16
"""Other processes wait for the write lock meanwhile."""


@dataclass
class _Write(Generic[T]):
    work: Callable[[Connection], T]
    outcome: Future[T] = field(default_factory=Future)
    is_abandoned: bool = False


class Transactions:
    """Transactions in threads of their own, so that a stalled database holds up only those who need it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._readers = ThreadPoolExecutor(4)
        self._writer = ThreadPoolExecutor(1)  # More writers would only wait for the write lock.
        self._waiting = deque[_Write[Any]]()

    async def read(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self._state.read() as db:
                return work(db)

        return await asyncio.wrap_future(self._readers.submit(run))

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Do some work, all or none, and commit it. If it is cancelled before the commit has begun, nothing is written.

        Writes that are waiting share one transaction, since a commit costs more than most of them. If one fails, the
        others are rolled back and done again, so `work` must be safe to repeat.
        """
        self._waiting.append(write := _Write(work))
        self._writer.submit(self._commit_waiting)
        try:
            return await asyncio.wrap_future(write.outcome)
        finally:
            write.is_abandoned = True

    def _commit_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), _MOST_IN_A_COMMIT))]
        group = [write for write in taken if write.outcome.set_running_or_notify_cancel()]
        while group := [write for write in group if not write.outcome.done()]:
            self._try_to_commit(group)

    def _try_to_commit(self, group: list[_Write[Any]]) -> None:
        """Give every write its result, or else roll back and give the error to the writes that it is about."""
        at_fault, results = group, []
        try:
            with self._state.write() as db:
                for write in group:
                    at_fault = [write]
                    results.append(write.work(db))
                if at_fault := [write for write in group if write.is_abandoned]:
                    raise asyncio.CancelledError
                at_fault = group  # A commit that reports an error may have gone through, so it is never repeated.
        except BaseException as error:
            for write in at_fault:
                write.outcome.set_exception(error)
        else:
            for write, result in zip(group, results, strict=True):
                write.outcome.set_result(result)

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Raise a `StorageError` if the block takes longer than a request may wait for the database."""
        database = self._state.database
        try:
            async with asyncio.timeout(database.request_seconds):
                yield
        except TimeoutError as error:
            raise failure(database, f"no answer in {database.request_seconds} s") from error

    def close(self) -> None:
        self._readers.shutdown(wait=False)
        self._writer.shutdown()
