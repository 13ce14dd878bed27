"""Each interest that a reader states gets a place on their first page, if anything matches it."""

from suggestry.core.matrices.tallies import first_among
from suggestry.recommend.candidates import Candidates, moved
from suggestry.recommend.request import Request
from suggestry.recommend.sources.interests import INTEREST


def show_interests(request: Request, found: Candidates) -> Candidates:
    """The best-ranked match of each moves up, to the third, fifth and seventh place and so on, or closer together."""
    if request.query.cursor or not request.matches:
        return found
    chosen: dict[int, int] = {}
    items = found.items.copy()
    for interest, matches in enumerate(request.matches):
        if (position := first_among(items, matches.ascending)) >= 0:
            chosen[position], items[position] = interest, -1
    page = min(request.query.limit, 10)
    for turn, position in enumerate(sorted(chosen)):
        found.reasons[position], found.evidence[position] = INTEREST, chosen[position]
        found = moved(found, position, max(min(2 * turn + 2, page - len(chosen) + turn), turn))
    return found
