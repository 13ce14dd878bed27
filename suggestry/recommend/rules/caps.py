"""Caps: how many of a list's items may share a value, such as a category."""

from collections.abc import Iterable, Sequence

import msgspec

from suggestry.core.arrays import Indices
from suggestry.recommend.live.catalogue import Catalogue
from suggestry.recommend.rules.actions import Cap

CAPPED_COLUMNS = ("authors", "categories", "language", "source", "tags")
"""The standard columns that a cap can count by. It can also count by any of the site's own."""


class Groups(dict[int, list[int]]):
    """The numbers of the capped groups that each item is in, which are read from its card when first needed.

    A group is the items that have one value in one capped column.
    """

    def __init__(self, caps: Sequence[Cap], catalogue: Catalogue) -> None:
        self._most = {cap.by: min(each.most for each in caps if each.by == cap.by) for cap in caps}
        self._catalogue, self._numbers = catalogue, dict[tuple[str, str], int]()
        self.limits: list[int] = []
        """By group, the most that a list may have."""

    def __missing__(self, item: int) -> list[int]:
        card, groups = msgspec.json.decode(self._catalogue.id_and_card(item)[1]), set[int]()
        for column in self._most:
            values = (card if column in CAPPED_COLUMNS else card["metadata"]).get(column) or ()
            groups.update(self._number(column, each) for each in ([values] if isinstance(values, str) else values))
        return self.setdefault(item, list(groups))

    def _number(self, column: str, value: str) -> int:
        if (number := self._numbers.setdefault((column, value.casefold()), len(self.limits))) == len(self.limits):
            self.limits.append(self._most[column])
        return number


class Tally:
    """One list's count of each group. With `records`, an item counts as the record that shows it."""

    def __init__(self, groups: Groups, listed: Iterable[int], records: Indices | None = None) -> None:
        self._groups_of = groups.__getitem__ if records is None else lambda item: groups[records.item(item)]
        self._limits, self._room, self._full = groups.limits, dict[int, int](), set[int]()
        for item in listed:
            self.add(item)

    def has_room_for(self, item: int) -> bool:
        return not self._full or self._full.isdisjoint(self._groups_of(item))

    def add(self, item: int) -> None:
        room, limits = self._room, self._limits
        for group in self._groups_of(item):
            room[group] = left = room.get(group, limits[group]) - 1
            if not left:
                self._full.add(group)

    def admit(self, item: int) -> bool:
        """Count the item if there is room for it, and say whether there was."""
        if self._full and not self.has_room_for(item):
            return False
        self.add(item)
        return True
