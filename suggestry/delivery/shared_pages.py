"""A page's lists for a reader of whom nothing is known. They are the same for everyone, so a busy worker reuses them.

A worker makes fifty such pages a second afresh, so on a quiet site they follow every read. Past that rate, it reuses
one that is at most ten seconds old, but never one from before an erasure or a change to an item or a rule.
"""

from collections.abc import Awaitable, Callable
from operator import attrgetter
from typing import NamedTuple

from cachetools import TTLCache

from suggestry.core.matrices.memos import once_each
from suggestry.delivery.lists import Answer, policy_for
from suggestry.delivery.switching import Serving
from suggestry.delivery.worker import Worker
from suggestry.recommend.live.state import LiveState

FRESH_A_SECOND, KEPT_SECONDS = 50, 10
_BYTES_KEPT, _BYTES_AN_ITEM = 64_000_000, 300


class _Kept(NamedTuple):
    answers: list[Answer]
    last_edit: int
    """The live state's `last_edit` when the page was begun."""
    size: int
    """Roughly, in bytes."""


class _RecentPages:
    """The latest pages of one live state, by their requests."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._kept: TTLCache[bytes, _Kept] = TTLCache(_BYTES_KEPT, KEPT_SECONDS, clock, attrgetter("size"))
        self._second, self._begun = 0, 0
        """A second of the clock, and how many pages have been begun in it."""

    def get_if_busy(self, request: bytes) -> _Kept | None:
        if (second := int(self._clock())) != self._second:
            self._second, self._begun = second, 0
        return self._kept.get(request) if self._begun >= FRESH_A_SECOND else None

    def count_one_begun(self) -> None:
        self._begun += 1

    def put(self, request: bytes, answers: list[Answer], last_edit: int) -> None:
        size = len(request) + _BYTES_AN_ITEM * sum(each.query.limit for each in answers)
        self._kept[request] = _Kept(answers, last_edit, size)


async def shared_page(
    worker: Worker, serving: Serving, request: bytes, make: Callable[[], Awaitable[list[Answer]]]
) -> list[Answer]:
    """Call `make`, or reuse a recent result if the worker is busy. `request` must encode every input of `make`."""
    recent, last_edit = _recent_pages(serving.live, worker.clock), serving.live.last_edit
    kept = recent.get_if_busy(request)
    if kept and kept.last_edit == last_edit and await _has_the_same_rules(worker, serving, kept.answers):
        return kept.answers
    recent.count_one_begun()
    recent.put(request, answers := await make(), last_edit)
    return answers


async def _has_the_same_rules(worker: Worker, serving: Serving, answers: list[Answer]) -> bool:
    """A rule may begin or lapse with no edit, and a list's policy is then another object."""
    for each in answers:
        if await policy_for(worker, serving, each.query) is not each.policy:
            return False
    return True


@once_each
def _recent_pages(live: LiveState, clock: Callable[[], float]) -> _RecentPages:
    return _RecentPages(clock)
