"""Each interest that a reader states gets a place on their first page, if anything matches it."""

import numpy as np

from suggestry.core.matrices.tallies import first_among, first_eligible
from suggestry.recommend.candidates import Candidates, inserted, moved, with_reason
from suggestry.recommend.request import Request
from suggestry.recommend.sources.interests import INTEREST


def show_interests(request: Request, found: Candidates) -> Candidates:
    """Move each interest's best match up: to the third, fifth and seventh place and so on, or closer together."""
    if request.query.cursor or not request.matches:
        return found
    chosen: dict[int, int] = {}
    items = found.items.copy()
    for interest, matches in enumerate(request.matches):
        if (position := first_among(items, matches.ascending)) >= 0:
            chosen[position], items[position] = interest, -1
    page = min(request.query.limit, 10)
    for number, position in enumerate(sorted(chosen)):
        found.reasons[position], found.evidence[position] = INTEREST, chosen[position]
        found = moved(found, position, max(min(2 * number + 2, page - len(chosen) + number), number))
    return found


def lead_with_new_interest(request: Request, found: Candidates) -> Candidates:
    """The best matches of an interest that the reader has just added come first, in up to half of the page."""
    query = request.query
    if query.cursor or not request.matches or query.new_interest not in request.interests:
        return found
    matches = request.matches[interest := request.interests.index(query.new_interest)]
    with_the_words = matches.best_first[: len(matches.ascending)]
    for place, item in enumerate(first_eligible(with_the_words, request.eligible, query.limit // 2)):
        found = inserted(found, with_reason(np.array([item]), np.ones(1), INTEREST, interest), place)
    return found
