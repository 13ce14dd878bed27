"""The next page of a list: pins, and eligible items that no earlier page had, within the caps and no title twice."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from suggestry.core.text import key_of
from suggestry.ranking.caps import Tally, site_caps
from suggestry.ranking.dithering import unlike
from suggestry.recommend.candidates import NO_EVIDENCE, Candidates, Row
from suggestry.recommend.near_duplicates import with_distinct_titles
from suggestry.recommend.query import MAX_DEPTH
from suggestry.recommend.request import Request
from suggestry.recommend.sources.interests import INTEREST

PINNED = -1
"""The code in a row that a pin has placed."""


def fill_page(
    request: Request, found: Candidates, filling: Iterable[Candidates], *, repeats_titles: bool
) -> tuple[list[Row], bool]:
    """The page's rows, and whether more follow. The site's own caps move a row down, and an editor's leave it out."""
    query, live = request.query, request.live
    earlier = query.cursor.served if query.cursor else ()
    served, size = live.catalogue.with_keys(earlier) if earlier else set(), min(query.limit, MAX_DEPTH - len(earlier))
    pins, reserved = _pins_to_come(request, served), _reserved(request, found)
    held_back: list[Row] = []
    placed = served.union(pins)
    rows = _eligible(request, chain(reserved, found.rows(), chain.from_iterable(map(Candidates.rows, filling))), placed)
    if capped_groups := site_caps(live.release.settings.rules, live.catalogue.facts):
        rows = Tally(capped_groups, placed, request.records).excess_last(rows)
    if tally := request.policy.tally(placed, request.records) if request.policy else None:
        rows = tally.with_room(rows)
    if not repeats_titles:
        rows = with_distinct_titles(request, rows, served, pins, held_back)
    if tally:  # A row counts only once its title has passed.
        rows = (row for row in rows if tally.admit(row[0]))
    page = list(islice(rows, size + 1))
    if reserved:
        _put_back(page, reserved)
    if last_visit := request.fetched.last_visit:
        page = _unlike(request, last_visit, page, pins, size)
    _insert_pins(page, pins, len(earlier))
    return page[:size], (len(page) > size or bool(held_back)) and len(earlier) + size < MAX_DEPTH


def _eligible(request: Request, rows: Iterable[Row], placed: set[int]) -> Iterator[Row]:
    """The eligible rows, with each item once."""
    is_eligible, passed = request.eligible.data, set(placed)
    for row in rows:
        if is_eligible[item := row[0]] and item not in passed:
            passed.add(item)
            yield row


def _reserved(request: Request, found: Candidates) -> dict[Row, int]:
    """The place of each row that shows an interest on the first page. They meet the caps and titles before others."""
    if request.query.cursor or not request.matches:
        return {}
    first = islice(found.rows(), min(request.query.limit, 10))
    return {row: place for place, row in enumerate(first) if row[1] == INTEREST}


def _put_back(page: list[Row], reserved: dict[Row, int]) -> None:
    early = [row for row in page if row in reserved]
    for row in early:
        page.remove(row)
    for row in early:
        page.insert(reserved[row], row)


def _unlike(request: Request, before: Sequence[str], page: list[Row], pins: dict[int, int], size: int) -> list[Row]:
    """Vary a page that would repeat the last visit's. Pins never change, so only the other rows are compared."""
    catalogue = request.live.catalogue
    if pins:
        pinned = {catalogue.id_and_card(item)[0] for item in pins}
        before = [each for each in before if each not in pinned]
    if not (page and before and before[0] == catalogue.id_and_card(page[0][0])[0]):
        return page
    by_key = {catalogue.key(row[0]): row for row in page}
    unpinned = max(size - sum(position <= size for position in pins.values()), 1)
    return [by_key[key] for key in unlike(list(by_key), [key_of(each) for each in before], unpinned)]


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
