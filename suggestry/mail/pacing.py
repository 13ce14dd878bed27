"""How fast messages go to the mail server: slower each time it says that it is busy, and slowly faster again."""

from collections.abc import Awaitable, Callable

Sleep = Callable[[float], Awaitable[None]]

_FIRST_GAP, _LONGEST_GAP = 0.05, 2.0
_RECOVERY = 0.95
_MOST_REBUFFS = 8
"""The pauses between so many, which double from a second, come to two minutes."""


class Pace:
    def __init__(self, max_per_second: float | None, clock: Callable[[], float], sleep: Sleep) -> None:
        self._clock, self._sleep = clock, sleep
        self._gap = self._least_gap = 1 / max_per_second if max_per_second else 0.0
        self._last = 0.0
        self.rebuffs = 0
        """How many times in a row the server has been busy."""

    @property
    def is_hopeless(self) -> bool:
        return self.rebuffs >= _MOST_REBUFFS

    async def wait(self) -> None:
        """Until the next message may go."""
        gap = max(self._gap, 2.0 ** (self.rebuffs - 1)) if self.rebuffs else self._gap
        await self._sleep(min(max(self._last + gap - self._clock(), 0), gap))
        self._last = self._clock()

    def slow_down(self) -> None:
        self.rebuffs += 1
        self._gap = max(min(2 * self._gap, _LONGEST_GAP), _FIRST_GAP, self._least_gap)

    def speed_up(self) -> None:
        self.rebuffs = 0
        self._gap = max(self._gap * _RECOVERY, self._least_gap)
