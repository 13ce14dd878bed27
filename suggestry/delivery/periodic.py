"""Work that a worker does again and again."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

POLL_SECONDS = 0.25
_STOP_SECONDS = 15

logger = logging.getLogger(__name__)


class PeriodicTask:
    """A coroutine runs on the event loop, and other work in its own thread. A failure that recurs is logged once."""

    def __init__(
        self, name: str, work: Callable[[], object], *, seconds: float = POLL_SECONDS, at_start: bool = True
    ) -> None:
        """It pauses for `seconds` between rounds, or only briefly if `work` returns True because more is waiting."""
        self._seconds = self._pause = seconds
        self.at_start = at_start
        """Whether the worker waits for a first round before it serves."""
        self._name, self._work, self._thread = name, work, ThreadPoolExecutor(1)
        self._last_problem: str | None = None

    async def do(self) -> None:
        try:
            if inspect.iscoroutinefunction(self._work):
                has_more = await self._work()
            else:
                has_more = await asyncio.wrap_future(self._thread.submit(self._work))
            self._pause, self._last_problem = POLL_SECONDS if has_more else self._seconds, None
        except Exception as error:
            if (problem := str(error) or type(error).__name__) != self._last_problem:
                logger.error("%s failed: %s", self._name, problem)
            self._last_problem = problem

    async def repeat(self, until: asyncio.Event) -> None:
        with self._thread:
            while not await _is_set_within(until, self._pause):
                await self.do()


@asynccontextmanager
async def running_periodically(*periodic_tasks: PeriodicTask) -> AsyncIterator[None]:
    """Do those `at_start`, and then all again and again until the block ends. A round under way has time to finish."""
    for periodic_task in periodic_tasks:
        if periodic_task.at_start:
            await periodic_task.do()
    stopping = asyncio.Event()
    rounds = asyncio.gather(*(periodic_task.repeat(stopping) for periodic_task in periodic_tasks))
    try:
        yield
    finally:
        stopping.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(rounds, _STOP_SECONDS)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
