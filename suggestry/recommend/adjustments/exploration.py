"""A new item gets a small share of showings, without which nobody could discover it."""

import numpy as np

from suggestry.core.text import code_of
from suggestry.core.times import DAY
from suggestry.recommend.activity.heat import READERS
from suggestry.recommend.candidates import Candidates, inserted, with_reason
from suggestry.recommend.request import Request
from suggestry.recommend.sources.content import CONTENT
from suggestry.recommend.sources.interests import INTEREST
from suggestry.recommend.sources.latest import NEW, newest

_ONE_VISIT_IN = 4
_NEW_FOR, _FEWEST_READERS, _MOST_ITEMS = 2 * DAY, 3, 50
_CLOSE = 0.35
"""The cosine with the reader's last headline from which a new item is always worth a place."""


def explore(request: Request, found: Candidates) -> Candidates:
    """The last of the first ten places goes to an item that is under two days old and has had under three readers."""
    live, place = request.live, min(request.query.limit, 10) - 1
    if request.query.cursor or not 2 <= place < len(found.items) or found.reasons[place] == INTEREST:
        return found
    if not live.catalogue.facts.appeared[live.catalogue.newest_first[0]] > request.now - _NEW_FOR:
        return found
    turn, is_turn = divmod(code_of(request.seed), _ONE_VISIT_IN)
    if not (request.new_reads or (is_turn == 0 and request.is_live)):
        return found
    items = newest(request, _MOST_ITEMS)
    items = items[live.catalogue.facts.appeared[items] > request.now - _NEW_FOR]
    items = items[live.activity.heat.of(items, request.now)[:, READERS] < _FEWEST_READERS]
    if not len(items):
        return found
    cosines, first_page = (
        live.catalogue.headlines.cosines(request.taste, items)[:, 0],
        found.items[: place + 1].tolist(),
    )
    if cosines.max() >= _CLOSE:
        item, reason = items.item(cosines.argmax()), CONTENT.reason
    elif is_turn == 0 and request.is_live:
        item, reason = items.item(turn % len(items)), NEW
    else:
        return found
    if item in first_page:
        return found
    return inserted(found, with_reason(np.array([item], np.int32), np.ones(1), reason), place)
