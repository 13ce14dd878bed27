"""The business rules. A build applies them to blocks of lists, and the service to one list on its way out."""

from math import inf

import numpy as np
from pydantic import Field

from suggestry.core.arrays import Indices, Integers, Mask
from suggestry.core.section import Section
from suggestry.core.times import DAY
from suggestry.ranking.facts import Groups, ItemFacts
from suggestry.ranking.kernels import current


class RuleSettings(Section):
    max_age_days: float | None = Field(None, gt=0, le=365_000)
    """Since an item was published or, if that is unknown, first read."""
    max_per_source: int | None = Field(None, ge=1)
    max_per_author: int | None = Field(None, ge=1)
    """A list's further items from one source or author go below all of its others."""


class Rules:
    def __init__(self, settings: RuleSettings, facts: ItemFacts) -> None:
        self._max_age_days, self._facts = settings.max_age_days, facts
        caps = {"source": settings.max_per_source, "authors": settings.max_per_author}
        self._caps = [(facts.groups[name], cap) for name, cap in caps.items() if cap]

    def allow(self, items: Indices, seen_or_own: Mask, now: float | None, published_by: float = inf) -> Mask:
        """Which items may be shown: not those that are read, the user's own, hidden, duplicates, too old or too new.

        Only the service gives `published_by`, because a build does not look at the clock. With no `now`, nothing is too
        old.
        """
        facts = self._facts
        oldest = now - self._max_age_days * DAY if now is not None and self._max_age_days else -inf
        return current(items, facts.recommendable, facts.appeared, oldest, facts.published, published_by) > seen_or_own

    @property
    def has_caps(self) -> bool:
        return bool(self._caps)

    def spread(self, owners: Integers, items: Integers) -> Integers:
        """An order of the rows that keeps the caps for as long as it can. Rows come by owner, best first."""
        if not self._caps:
            return np.arange(len(items))
        return np.lexsort((self.turns(owners, items), owners))

    def turns(self, owners: Integers, items: Integers) -> Integers:
        """For each row, how many times over the rows above it have used up one of its caps."""
        turns: Integers = np.max([_earlier(groups, owners, items) // cap for groups, cap in self._caps], axis=0)
        return turns


def _earlier(groups: Groups, owners: Integers, items: Integers) -> Integers:
    """For each row of some lists, the most rows above it in its list that share one of its groups."""
    rows, codes = groups.of(items)
    keys = owners[rows].astype(np.int64) << 32 | np.unique(codes, return_inverse=True)[1]
    order = np.argsort(keys, kind="stable")
    earlier = np.zeros(len(items), np.int64)
    np.maximum.at(earlier, rows[order], np.arange(len(rows)) - np.searchsorted(keys[order], keys[order]))
    return earlier
