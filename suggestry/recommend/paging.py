"""The next page of a list: eligible items that earlier pages have not had, within the caps, and no title twice."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from suggestry.core.text import key_of
from suggestry.ranking.dithering import unlike
from suggestry.recommend.candidates import Candidates
from suggestry.recommend.query import MAX_DEPTH
from suggestry.recommend.request import Request
from suggestry.search.titles import Titles

_MOST_DEFERRED = 5_000
"""How far down a list to look for items that keep the caps."""

Row = tuple[int, int, int]
"""An item, the code of its reason, and the evidence."""


def fill_page(
    request: Request, found: Candidates, filling: Iterable[Candidates], *, varies: bool, repeats_titles: bool
) -> tuple[list[Row], bool]:
    """The page's rows, and whether more follow."""
    catalogue, query = request.live.catalogue, request.query
    earlier = query.cursor.served if query.cursor else ()
    served, size = catalogue.with_keys(earlier) if earlier else set(), min(query.limit, MAX_DEPTH - len(earlier))
    stretches = _stretches(request, chain([found], filling), set(served))
    rows = _within_caps(request, stretches, served) if request.live.rules.has_caps else chain.from_iterable(stretches)
    held_back: list[Row] = []
    page = list(islice(rows if repeats_titles else _with_distinct_titles(request, rows, served, held_back), size + 1))
    if varies and query.user_id and request.client.vary_visits and not earlier:
        before = request.services.last_visit(query.user_id, query.client, request.visit)
        if page and before[:1] == [catalogue.id_and_card(page[0][0])[0]]:
            by_key = {catalogue.key(row[0]): row for row in page}
            page = [by_key[key] for key in unlike(list(by_key), [key_of(each) for each in before], size)]
    return page[:size], (len(page) > size or bool(held_back)) and len(earlier) + size < MAX_DEPTH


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


def _with_distinct_titles(request: Request, rows: Iterable[Row], served: set[int], held: list[Row]) -> Iterator[Row]:
    """A near-duplicate is left out under the item itself, and otherwise `held` until a later page has nothing else."""
    terms = request.live.catalogue.title_terms
    on_screen, on_page, earlier, late = Titles(), Titles(), Titles(), list[Row]()
    for titles, items in ((on_screen, request.viewed), (earlier, served)):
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
