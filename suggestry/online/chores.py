"""Work that a worker does again and again."""

import asyncio
import logging
from collections.abc import Callable

POLL_SECONDS = 0.25

logger = logging.getLogger(__name__)


class Chore:
    """A failure is logged once, however often it recurs."""

    def __init__(self, name: str, work: Callable[[], object], *, blocks: bool = True) -> None:
        self._name, self._work, self._blocks = name, work, blocks
        self._last_problem: str | None = None

    def do(self) -> None:
        try:
            self._work()
            self._last_problem = None
        except Exception as error:
            if (problem := str(error) or type(error).__name__) != self._last_problem:
                logger.error("%s failed: %s", self._name, problem)
            self._last_problem = problem

    async def repeat(self) -> None:
        """In another thread if it blocks, and otherwise on the event loop."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._blocks:
                await asyncio.to_thread(self.do)
            else:
                self.do()
