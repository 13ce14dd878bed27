"""Which of a reader's interests bring them no articles, and why."""

from dataclasses import dataclass, field
from typing import Self

from suggestry.delivery.lists import request_to_inspect
from suggestry.delivery.worker import Worker
from suggestry.recommend.query import Query


@dataclass(frozen=True)
class IdleInterests:
    unmatched: list[str] = field(default_factory=list)
    """No article has every word of these."""
    exhausted: list[str] = field(default_factory=list)
    """The reader has seen every match of these, or may not be shown it."""

    @classmethod
    async def of(cls, worker: Worker, query: Query) -> Self:
        """None of either if the search has failed, since nothing is then known."""
        request, idle = await request_to_inspect(worker, query), cls()
        for interest, matches in zip(request.interests, request.matches, strict=True):
            if not (request.degraded or request.eligible[matches.ascending].any()):
                (idle.exhausted if len(matches.ascending) else idle.unmatched).append(interest)
        return idle
