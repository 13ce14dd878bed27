"""Under an article, "read next" keeps a share of its places for articles on that one's subject."""

from math import ceil

import numpy as np

from suggestry.recommend.candidates import Candidates, moved
from suggestry.recommend.request import Request
from suggestry.recommend.sources.related import ON_THE_SUBJECT, RELATED_REASON, likeness
from suggestry.search.titles import is_among

_STRETCH = 4
"""The share holds at the end of every so many places, and of the page."""


def keep_to_the_subject(request: Request, found: Candidates) -> Candidates:
    """Where the list would fall short of the share, the best of the related articles further down moves up.

    The best has the highest product of its score in the list and its likeness, so a weak match needs a high score.
    Likeness counts for less as clicks are counted, since the scores then say what a closer match is worth to readers.
    """
    share, page, title_of = request.client.relatedness, request.page, request.live.catalogue.title
    if page is None or not share:
        return found
    nearness = likeness(request, page, found.items)
    related = np.flatnonzero(nearness >= ON_THE_SUBJECT)
    weighted = found.scores[related] * nearness[related] ** (1 - request.live.rates.exploration)
    worth = dict(zip(found.items[related].tolist(), weighted.tolist(), strict=True))
    # Paging drops a copy of the page's own article, so that must not take a place.
    waiting = {item: each for item, each in worth.items() if not is_among(title_of(item), [title_of(page)])}
    placed, depth = 0, min(request.query.depth, len(found.items))
    for place in range(depth):
        end = min(place - place % _STRETCH + _STRETCH, depth)
        if waiting and end - place <= ceil(share * end) - placed and found.items.item(place) not in waiting:
            found = moved(found, int(np.argmax(found.items == max(waiting, key=waiting.__getitem__))), place)
            found.reasons[place], found.evidence[place] = RELATED_REASON, page
        placed += waiting.pop(found.items.item(place), None) is not None
    return found
