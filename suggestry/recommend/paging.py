"""The next page of a list: eligible items that earlier pages have not had, within the caps."""

from collections.abc import Iterable, Iterator

import numpy as np

from suggestry.core.arrays import NO_ITEMS, Integers
from suggestry.core.text import key_of
from suggestry.ranking.dithering import unlike
from suggestry.recommend.adjustments.shuffle import discount_and_dither
from suggestry.recommend.candidates import Candidates
from suggestry.recommend.request import Request

_AT_A_TIME = 1_200
"""Of a long source, so that filling a page does not cost a pass over the catalogue."""
_MOST_SPREAD = 5_000
"""How far down a list to look for items that keep the caps."""

Row = tuple[int, int, int]
"""An item, the code of its reason, and the evidence."""


def fill_page(request: Request, lists: Iterable[Candidates], *, shuffled: bool) -> tuple[list[Row], bool, bool]:
    """The page's rows, from one list after another; whether more follow; and whether the first list had any."""
    live, query, is_own = request.live, request.query, False

    def stretches() -> Iterator[Iterable[Row]]:
        nonlocal is_own
        for number, whole in enumerate(lists):
            for start in range(0, len(whole.items), _AT_A_TIME):
                found = whole.take(slice(start, start + _AT_A_TIME))
                found = discount_and_dither(request, found) if shuffled else found
                found = found.take(request.eligible[found.items])
                is_own |= number == 0 and len(found.items) > 0
                yield zip(found.items.tolist(), found.reasons.tolist(), found.evidence.tolist(), strict=True)

    rows = _within_caps(request, stretches()) if live.rules.has_caps else (row for some in stretches() for row in some)
    by_key, size, has_more = query.next_page((live.catalogue.key(row[0]), row) for row in rows)
    keys = list(by_key)
    if shuffled and query.user_id and request.client.vary_visits and not query.cursor:
        before = request.services.last_visit(query.user_id, query.client, request.visit)
        keys = unlike(keys, [key_of(each) for each in before], size)
    return [by_key[key] for key in keys[:size]], has_more, is_own


def _within_caps(request: Request, stretches: Iterator[Iterable[Row]]) -> Iterator[Row]:
    """The caps hold for the list as a whole: over all of its sources, and counting its earlier pages."""
    live, query = request.live, request.query
    served = live.catalogue.with_keys(query.cursor.served if query.cursor else ())
    found: dict[int, Row] = {}
    turns: Integers = NO_ITEMS
    for stretch in stretches:
        for row in stretch:
            if row[0] not in served:
                found.setdefault(row[0], row)
        items = np.array([*served, *found], np.int32)
        turns = live.rules.turns(np.zeros_like(items), items)[len(served) :]
        if np.count_nonzero(turns == 0) > query.limit or len(found) >= _MOST_SPREAD:
            break
    rows = list(found.values())
    return (rows[place] for place in turns.argsort(kind="stable").tolist())
