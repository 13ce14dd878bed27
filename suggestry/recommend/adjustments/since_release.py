"""What a reader's list gains from their first reading, their new interests and new items, since the release."""

import numpy as np

from suggestry.core.text import interest_terms
from suggestry.recommend.candidates import Candidates, best_first, inserted
from suggestry.recommend.reasons import STORED, reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.search import relevance
from suggestry.recommend.sources.similar import LEAST_SHARE, SIMILAR, similar_to

_INTEREST = reason_code("interests", "interest")
_SHARE_OF_INTEREST = 0.6


async def first_reading(request: Request, found: Candidates) -> Candidates:
    if not (request.activity.seen and not request.reader.liked.any() and request.recent_likes):
        return found
    similar = await similar_to(request, request.recent_likes)
    return inserted(found, similar, range(len(similar.items)))


async def new_interests(request: Request, found: Candidates) -> Candidates:
    """In place of whatever is there for an interest that the reader no longer states."""
    release, profile = request.live.release, request.activity.profile
    if "interests" not in profile or (stated := profile["interests"] or []) == release.interests(request.reader):
        return found
    dropped = {("interest", each) for each in release.interests(request.reader) if each not in stated}
    reasons = zip(found.reasons.tolist(), found.evidence.tolist(), strict=True)
    found = found.take(
        np.array([code != STORED or release.reason(row)[1:3] not in dropped for code, row in reasons], bool)
    )
    best: dict[int, tuple[float, str, int]] = {}
    for position, interest in enumerate(request.interests):
        for item, score in (await relevance(request, interest_terms(interest), 100, _SHARE_OF_INTEREST)).items():
            best[item] = max(best.get(item, (0, "", 0)), (score, interest, position))
    scores, positions = {item: each[0] for item, each in best.items()}, {item: each[2] for item, each in best.items()}
    places = range(0, 60, 2) if request.reader.liked.any() else range(len(best))
    return inserted(found, best_first(scores, _INTEREST, positions), places)


async def new_items(request: Request, found: Candidates) -> Candidates:
    """Two that match the reader's interests, or are like their reading."""
    if not (catalogue := request.live.catalogue).fresh:
        return found
    matches: dict[int, tuple[float, int, int]] = {}
    for seed in reversed(request.recent_likes):
        shares = catalogue.fresh.match(catalogue.headline_terms(seed), LEAST_SHARE)
        matches |= {item: (share, SIMILAR, seed) for item, share in shares.items()}
    for position, interest in enumerate(request.interests):
        shares = catalogue.fresh.match(interest_terms(interest), _SHARE_OF_INTEREST)
        matches |= {item: (1 + share, _INTEREST, position) for item, share in shares.items()}
    scores = {item: each[0] for item, each in matches.items() if catalogue.is_new(item) and request.eligible[item]}
    new = best_first(scores, SIMILAR, {item: matches[item][2] for item in scores})
    new.reasons[:] = [matches[item][1] for item in new.items.tolist()]
    return inserted(found, new, (2, 6))
