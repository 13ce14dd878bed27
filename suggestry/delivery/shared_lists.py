"""Lists that are the same for everyone, since nothing is known of their reader. A busy worker makes each only once.

A worker makes a hundred such lists a second afresh, so on a quiet site they follow every read. Past that rate, it
reuses one that is at most ten seconds old, but never one from before an erasure or a change to an item or a rule.
"""

from collections.abc import Awaitable, Callable, Hashable
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from cachetools import TTLCache

from suggestry.recommend.query import Query
from suggestry.recommend.responses import Page

FRESH_A_SECOND, KEPT_SECONDS = 100, 10
_ENTRIES_KEPT = 200_000


class MadePage(NamedTuple):
    page: Page
    visit: int
    """When the visit began that the page was dithered for. Its cursor carries that to the next page."""


def fingerprint(query: Query) -> bytes | None:
    """A hash of all that a query says. It is None if the query has a reader, or settings or rules of its own."""
    if query.user_id or query.settings or query.rules:
        return None
    return blake2b(msgspec.msgpack.encode(query), digest_size=16).digest()


class SharedLists:
    """The latest such lists of one live state."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._kept: TTLCache[Hashable, MadePage] = TTLCache(
            _ENTRIES_KEPT, KEPT_SECONDS, clock, lambda made: 1 + len(made.page.entries)
        )
        self._second, self._made = 0, 0
        """A second of the clock, and how many lists have been made in it."""

    async def get(self, key: Hashable, make: Callable[[], Awaitable[MadePage]]) -> MadePage:
        """The key must hold all that the list depends on, apart from reading and the time."""
        if (second := int(self._clock())) != self._second:
            self._second, self._made = second, 0
        if self._made >= FRESH_A_SECOND and (kept := self._kept.get(key)):
            return kept
        self._made += 1
        self._kept[key] = made = await make()
        return made
