"""Caps: how many of a list's items may share a value, such as a source or a category."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TypeVar

from suggestry.core.arrays import Indices
from suggestry.ranking.facts import ItemFacts
from suggestry.ranking.rules import RuleSettings

Row = TypeVar("Row", bound=Sequence[int])
"""A row of a list, which begins with its item."""
CappedGroups = Callable[[int], Iterable[tuple[Hashable, int]]]
"""For an item, each capped group that it is in, with the most items of that group that a list may have."""

_MOST_PASSED = 5_000
"""How far down a list to look for items that keep the caps."""


def site_caps(settings: RuleSettings, facts: ItemFacts) -> CappedGroups | None:
    """The groups that `[rules]` caps, or None if it caps nothing."""
    wanted = {"source": settings.max_per_source, "authors": settings.max_per_author}
    caps = [(column, most) for column, most in wanted.items() if most]

    def groups_of(item: int) -> list[tuple[Hashable, int]]:
        return [((column, code), most) for column, most in caps for code in facts.groups[column].of(item)]

    return groups_of if caps else None


class Tally:
    """One list's count of its items in each capped group."""

    def __init__(self, groups_of: CappedGroups, listed: Iterable[int] = (), records: Indices | None = None) -> None:
        """With `records`, an item counts as the record that shows it."""
        self._groups_of = groups_of if records is None else lambda item: groups_of(records.item(item))
        self._counts: dict[Hashable, int] = {}
        for item in listed:
            self.add(item)

    def excess(self, item: int) -> int:
        """How many times over the list has used up the tightest of the item's caps. It is 0 if there is room."""
        return max([self._counts.get(group, 0) // most for group, most in self._groups_of(item)], default=0)

    def add(self, item: int) -> None:
        for group, _ in self._groups_of(item):
            self._counts[group] = self._counts.get(group, 0) + 1

    def admit(self, item: int) -> bool:
        """Count the item if there is room for it, and say whether there was."""
        if has_room := not self.excess(item):
            self.add(item)
        return has_room

    def with_room(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows that break no cap, as the tally stands when each is reached. It counts none of them."""
        refused = 0
        for row in rows:
            if not self.excess(row[0]):
                yield row
            elif (refused := refused + 1) >= _MOST_PASSED:
                return

    def excess_last(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows that keep the caps, and then those that break them, the least excess first."""
        deferred: list[tuple[int, Row]] = []
        for row in rows:
            excess = self.excess(row[0])
            self.add(row[0])
            if not excess:
                yield row
                continue
            deferred.append((excess, row))
            if len(deferred) >= _MOST_PASSED:
                break
        yield from (row for _, row in sorted(deferred, key=itemgetter(0)))
