"""The next page of a list: pins, and eligible items that no earlier page had, within the caps and no title twice."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from suggestry.core.text import key_of
from suggestry.ranking.dithering import unlike
from suggestry.recommend.candidates import NO_EVIDENCE, Candidates
from suggestry.recommend.query import MAX_DEPTH
from suggestry.recommend.request import Request
from suggestry.recommend.sources.interests import INTEREST
from suggestry.rules.caps import Tally
from suggestry.search.titles import Titles

_MOST_DEFERRED = 5_000
"""How far down a list to look for items that keep the caps."""

Row = tuple[int, int, int]
"""An item, the code of its reason, and the evidence."""
PINNED = -1
"""The code in a row that a pin has placed."""


def fill_page(
    request: Request, found: Candidates, filling: Iterable[Candidates], *, varies: bool, repeats_titles: bool
) -> tuple[list[Row], bool]:
    """The page's rows, and whether more follow."""
    catalogue, query = request.live.catalogue, request.query
    earlier = query.cursor.served if query.cursor else ()
    served, size = catalogue.with_keys(earlier) if earlier else set(), min(query.limit, MAX_DEPTH - len(earlier))
    pins = _pins_to_come(request, served)
    placed = served | pins.keys()
    reserved = _reserved(request, found)
    first = [found.take(np.array(list(reserved.values())))] if reserved else []
    stretches = _stretches(request, chain(first, [found], filling), set(placed))
    rows = _within_caps(request, stretches, placed) if request.live.rules.has_caps else chain.from_iterable(stretches)
    held_back: list[Row] = []
    tally = request.policy.tally(placed) if request.policy else None
    if tally:
        rows = _with_room(rows, tally)
    if not repeats_titles:
        rows = _with_distinct_titles(request, rows, served, pins, held_back)
    if tally:  # A row counts only once its title has passed.
        rows = (row for row in rows if tally.admit(row[0]))
    page = list(islice(rows, size + 1))
    if reserved:
        early, page = [row for row in page if row[0] in reserved], [row for row in page if row[0] not in reserved]
        for row in early:
            page.insert(reserved[row[0]], row)
    if varies and query.user_id and request.client.vary_visits and not earlier:
        before = request.services.last_visit(query.user_id, query.client, request.visit)
        if pins and before:
            pinned = {catalogue.id_and_card(item)[0] for item in pins}
            before = [each for each in before if each not in pinned]
        if page and before[:1] == [catalogue.id_and_card(page[0][0])[0]]:
            by_key = {catalogue.key(row[0]): row for row in page}
            unpinned = max(size - sum(position <= size for position in pins.values()), 1)
            page = [by_key[key] for key in unlike(list(by_key), [key_of(each) for each in before], unpinned)]
    _insert_pins(page, pins, len(earlier))
    return page[:size], (len(page) > size or bool(held_back)) and len(earlier) + size < MAX_DEPTH


def _reserved(request: Request, found: Candidates) -> dict[int, int]:
    """The place of each item that shows an interest on the first page. They meet the caps and titles before others."""
    if request.query.cursor or not request.matches:
        return {}
    places = np.flatnonzero(found.reasons[: min(request.query.limit, 10)] == INTEREST)
    return dict(zip(found.items[places].tolist(), places.tolist(), strict=True))


def _pins_to_come(request: Request, served: set[int]) -> dict[int, int]:
    """The position of each eligible pinned item that no earlier page has had, in order."""
    if not request.policy:
        return {}
    pins, eligible = request.policy.pins, request.eligible
    return {item: pin.position for item, pin in pins.items() if eligible[item] and item not in served}


def _insert_pins(page: list[Row], pins: dict[int, int], earlier: int) -> None:
    """Put each pin at its position, or at the next that is free. A list that is too short has it last."""
    place = -1
    for item, position in pins.items():
        place = max(position - 1 - earlier, place + 1)
        page.insert(place, (item, PINNED, NO_EVIDENCE))


def _with_room(rows: Iterable[Row], tally: Tally) -> Iterator[Row]:
    """The rows that break no editor's cap, as the tally stands when each is reached."""
    refused = 0
    for row in rows:
        if tally.has_room_for(row[0]):
            yield row
        elif (refused := refused + 1) >= _MOST_DEFERRED:
            return


def _stretches(request: Request, lists: Iterable[Candidates], passed: set[int]) -> Iterator[list[Row]]:
    """The eligible rows, each item once. They come in growing stretches, since most pages need only the first few."""
    length = 2 * request.query.limit + len(passed) + 4
    for found in lists:
        start = 0
        while start < len(found.items):
            some = found.take(slice(start, start := start + length))
            columns = (some.items, some.reasons, some.evidence, request.eligible[some.items])
            rows = []
            for item, reason, evidence, is_eligible in zip(*(column.tolist() for column in columns), strict=True):
                if is_eligible and item not in passed:
                    passed.add(item)
                    rows.append((item, reason, evidence))
            yield rows
            length *= 2


def _within_caps(request: Request, stretches: Iterable[list[Row]], served: set[int]) -> Iterator[Row]:
    """The caps hold for the list as a whole, counting its earlier pages. What breaks one goes below all else."""
    items, deferred = list(served), list[tuple[int, Row]]()
    for rows in filter(None, stretches):
        items += [item for item, _, _ in rows]
        turns = request.live.rules.turns(np.zeros(len(items), np.int32), np.array(items))[-len(rows) :].tolist()
        yield from (row for turn, row in zip(turns, rows, strict=True) if not turn)
        deferred += [(turn, row) for turn, row in zip(turns, rows, strict=True) if turn]
        if len(deferred) >= _MOST_DEFERRED:
            break
    yield from (row for _, row in sorted(deferred, key=lambda each: each[0]))


def _with_distinct_titles(
    request: Request, rows: Iterable[Row], served: set[int], pins: Iterable[int], held: list[Row]
) -> Iterator[Row]:
    """A near-duplicate is left out under the item itself, and otherwise `held` until a later page has nothing else."""
    terms = request.live.catalogue.title_terms
    on_screen, on_page, earlier, late = Titles(), Titles(), Titles(), list[Row]()
    for titles, items in ((on_screen, request.viewed), (earlier, served), (on_page, pins)):
        for item in items:
            titles.add(terms(item))

    def last() -> Iterator[Row]:
        nonlocal earlier
        earlier = Titles()
        yield from late

    for row in chain(rows, last()):
        title = terms(row[0])
        if request.viewed and on_screen.has(title):
            continue
        if on_page.has(title):
            held.append(row)
        elif served and earlier.has(title):
            late.append(row)
        else:
            on_page.add(title)
            yield row
