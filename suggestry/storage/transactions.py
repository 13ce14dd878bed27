"""The state database's transactions, for code on the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from sqlalchemy import Connection

from suggestry.storage.databases import failure
from suggestry.storage.state import State

T = TypeVar("T")


class Transactions:
    """Transactions in threads of their own, so that a stalled database holds up only those who need it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._readers = ThreadPoolExecutor(4)
        self._writer = ThreadPoolExecutor(1)  # More writers would only wait for the write lock.

    async def read(self, work: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self._state.read() as db:
                return work(db)

        return await asyncio.wrap_future(self._readers.submit(run))

    async def write(self, work: Callable[[Connection], T]) -> T:
        """Run a write transaction. If it is cancelled before the commit has begun, nothing is written."""
        abandoned = threading.Event()

        def commit() -> T:
            with self._state.write() as db:
                result = work(db)
                if abandoned.is_set():
                    raise asyncio.CancelledError
                return result

        try:
            return await asyncio.wrap_future(self._writer.submit(commit))
        finally:
            abandoned.set()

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
