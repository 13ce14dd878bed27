"""Caps: how many of a list's items may share a value, such as a category."""

from collections.abc import Iterable, Sequence

import msgspec

from suggestry.live.catalogue import Catalogue
from suggestry.rules.actions import Cap

CAPPED_COLUMNS = ("authors", "categories", "language", "source", "tags")
"""The standard columns that a cap can count by. It can also count by any of the site's own."""
_ITEMS_KEPT = 50_000

Group = tuple[int, str, str]
"""The most that a list may have, a column, and one of its values."""


class Groups(dict[int, frozenset[Group]]):
    """The capped groups that each item is in, which are read from its card when they are first needed."""

    def __init__(self, caps: Sequence[Cap], catalogue: Catalogue) -> None:
        self._caps, self._catalogue = caps, catalogue

    def __missing__(self, item: int) -> frozenset[Group]:
        if len(self) >= _ITEMS_KEPT:
            self.clear()
        card, groups = msgspec.json.decode(self._catalogue.id_and_card(item)[1]), set[Group]()
        for cap in self._caps:
            values = (card if cap.by in CAPPED_COLUMNS else card["metadata"]).get(cap.by) or ()
            groups |= {(cap.most, cap.by, each.casefold()) for each in ([values] if type(values) is str else values)}
        return self.setdefault(item, frozenset(groups))


class Tally:
    """One list's count of each group."""

    def __init__(self, groups: Groups, listed: Iterable[int]) -> None:
        self._groups, self._counts, self._full = groups, dict[Group, int](), set[Group]()
        for item in listed:
            self.add(item)

    def has_room_for(self, item: int) -> bool:
        return self._full.isdisjoint(self._groups[item])

    def add(self, item: int) -> None:
        counts = self._counts
        for group in self._groups[item]:
            counts[group] = count = counts.get(group, 0) + 1
            if count == group[0]:
                self._full.add(group)

    def admit(self, item: int) -> bool:
        """Count the item if there is room for it, and say whether there was."""
        if has_room := self.has_room_for(item):
            self.add(item)
        return has_room
