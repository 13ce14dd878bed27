"""Caps on a list's rows. The site's own move a row down, and an editor's leave it out."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from suggestry.recommend.candidates import Row
from suggestry.recommend.request import Request
from suggestry.recommend.rules.caps import Tally

_MOST_PASSED = 5_000
"""How far down a list to look for items that keep the caps."""


def with_room(rows: Iterable[Row], tally: Tally) -> Iterator[Row]:
    """The rows that break no editor's cap, as the tally stands when each is reached."""
    refused = 0
    for row in rows:
        if tally.has_room_for(row[0]):
            yield row
        elif (refused := refused + 1) >= _MOST_PASSED:
            return


def within_site_caps(request: Request, rows: Iterator[Row], served: set[int]) -> Iterator[Row]:
    """They hold for the list as a whole, counting its earlier pages. What breaks one goes below all else."""
    items, deferred = list(served), list[tuple[int, Row]]()
    while len(deferred) < _MOST_PASSED and (stretch := list(islice(rows, 2 * request.query.limit + len(items) + 4))):
        items += [item for item, _, _ in stretch]
        shown = request.shown_as(np.array(items))
        turns = request.live.rules.turns(np.zeros(len(items), np.int32), shown)[-len(stretch) :].tolist()
        yield from (row for turn, row in zip(turns, stretch, strict=True) if not turn)
        deferred += [(turn, row) for turn, row in zip(turns, stretch, strict=True) if turn]
    yield from (row for _, row in sorted(deferred, key=lambda each: each[0]))
