"""Near-duplicate titles do not share a page, or stand under each other."""

from collections.abc import Iterable, Iterator
from itertools import chain

from suggestry.recommend.candidates import Row
from suggestry.recommend.request import Request
from suggestry.search.titles import is_among


def with_distinct_titles(
    request: Request, rows: Iterable[Row], served: set[int], pins: Iterable[int], held: list[Row]
) -> Iterator[Row]:
    """A near-duplicate is left out under the item itself, and otherwise `held` until a later page has nothing else."""
    title_of = request.live.catalogue.title
    late: list[Row] = []
    on_screen, earlier, on_page = [*map(title_of, request.viewed)], [*map(title_of, served)], [*map(title_of, pins)]

    def last() -> Iterator[Row]:
        earlier.clear()
        yield from late

    for row in chain(rows, last()):
        title = title_of(row[0])
        if on_screen and is_among(title, on_screen):
            continue
        if is_among(title, on_page):
            held.append(row)
        elif earlier and is_among(title, earlier):
            late.append(row)
        else:
            on_page.append(title)
            yield row
