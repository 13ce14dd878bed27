"""Items that have every word of an interest that the reader states."""

import numpy as np

from suggestry.core.text import interest_terms
from suggestry.live.state import Matches
from suggestry.matrices.tallies import first_where
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import FALLING, NOTHING, Retrieved, Source

INTEREST = reason_code("interests", "interest")
_HITS, _INTERESTS_KEPT = 1_000, 5_000
_EACH, _EACH_FOR_A_NEWCOMER = 4, 40


async def look_up(request: Request) -> None:
    """Fill in `request.matches`. An interest is searched for once, however many readers state it."""
    live = request.live
    for interest in request.interests:
        found = live.matches.get(interest)
        if not found or found.revision != live.catalogue.fresh.revision:
            found = await _search(request, interest, found)
        request.matches.append(found)


async def _search(request: Request, interest: str, before: Matches | None) -> Matches:
    """What has been put since the release comes first."""
    live, terms = request.live, interest_terms(interest)
    searching = request.services.search(tuple(terms), _HITS, True) if terms and not before else None
    hits = await request.wait_for("Search", searching) if searching else []
    fresh = live.catalogue.fresh
    released = before.released if before else np.array(live.catalogue.works_of(id_ for id_, _ in hits or ()), np.int32)
    new = sorted(fresh.with_all(terms), reverse=True)[:_HITS] if terms else []
    items = np.array([*dict.fromkeys([*new, *(item for item in released.tolist() if item not in fresh)])], np.int32)
    found = Matches(items, np.sort(items), released, fresh.revision)
    if hits is not None:
        if len(live.matches) >= _INTERESTS_KEPT:
            del live.matches[next(iter(live.matches))]
        live.matches[interest] = found
    return found


def _retrieve(request: Request, muted: int) -> Retrieved:
    """They have a signal only for someone of whom nothing else is known. For others, an adjustment makes room."""
    if not request.matches:
        return NOTHING
    is_newcomer = not len(request.history)
    count = _EACH_FOR_A_NEWCOMER if is_newcomer else _EACH
    found = [each.best_first[first_where(each.best_first, request.eligible, count)] for each in request.matches]
    sizes = [len(items) for items in found]
    signals = np.concatenate([FALLING[:size] for size in sizes]) * np.float32(is_newcomer)
    return Retrieved(np.concatenate(found), signals, np.arange(len(found), dtype=np.int32).repeat(sizes))


INTERESTS = Source(_retrieve, INTEREST, count=100, signals=("interest",), say=4)
