"""Items that have every word of an interest that the reader states, and then those that are near it in meaning."""

import numpy as np

from suggestry.core.matrices.rows import places
from suggestry.core.matrices.tallies import first_eligible
from suggestry.recommend.live.state import Matches
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request, Search
from suggestry.recommend.sources.base import FALLING, NOTHING, Retrieved, Source

INTEREST = reason_code("interests", "interest")
_HITS, _NEAR, _INTERESTS_KEPT = 1_000, 100, 5_000
_EACH, _EACH_FOR_A_NEWCOMER = 4, 40


def searches(request: Request) -> list[Search]:
    """The interests to search for. Each is searched for once, however many readers state it."""
    return [
        Search(each, _HITS, _NEAR, is_interest=True) for each in request.interests if each not in request.live.matches
    ]


def look_up(request: Request) -> None:
    """Fill in `request.matches`."""
    request.matches = [_matches(request, interest) for interest in request.interests]


def _matches(request: Request, interest: str) -> Matches:
    """Items that were put since the release come first. The result is kept unless a search has failed."""
    live, fresh, is_whole = request.live, request.live.catalogue.fresh, True
    if (before := live.matches.get(interest)) and before.revision == fresh.revision:
        return before
    if before:
        released, near = before.released, before.best_first[len(before.ascending) :].tolist()
    else:
        by_words, by_meaning = request.fetched.searches.get(interest, (None, None))
        released = np.array(live.catalogue.works_of(item_id for item_id, _ in by_words or ()), np.int32)
        near, is_whole = list(live.catalogue.numbered(by_meaning or ())), None not in (by_words, by_meaning)
    new = sorted(fresh.with_all(interest), reverse=True)[:_HITS]
    worded = dict.fromkeys([*new, *(item for item in released.tolist() if item not in fresh)])
    items = np.array([*(worded | dict.fromkeys(near))], np.int32)
    found = Matches(items, np.sort(items[: len(worded)]), released, fresh.revision)
    if is_whole:
        if len(live.matches) >= _INTERESTS_KEPT:
            del live.matches[next(iter(live.matches))]
        live.matches[interest] = found
    return found


def _retrieve(request: Request) -> Retrieved:
    """Each interest's matches. They get a signal only if a new profile is all that is known of the reader."""
    if not request.matches:
        return NOTHING
    is_newcomer = request.has_only_a_new_profile
    count = _EACH_FOR_A_NEWCOMER if is_newcomer else _EACH
    eligible, items, interests = request.eligible, [], []
    for interest, matches in enumerate(request.matches):
        items += (found := first_eligible(matches.best_first, eligible, count).tolist())
        interests += [interest] * len(found)
    signals = np.zeros((len(items), 1), np.float32)
    if is_newcomer:
        signals = FALLING[places(np.array(interests, np.int32))]
    return Retrieved(np.array(items, np.int32), signals, np.array(interests, np.int32))


INTERESTS = Source(_retrieve, INTEREST, count=100, signals=("interest",), reason_weight=4)
