"""`live.max_share`: a cap on the places that go to items which only live reading has proposed."""

import numpy as np

from suggestry.recommend.candidates import Candidates
from suggestry.recommend.ranking import SOURCES
from suggestry.recommend.request import Request

_LIVE_REASONS = [source.reason for source in SOURCES if source.is_live]


async def cap_live_share(request: Request, found: Candidates) -> Candidates:
    """The n-th live item waits until it is no more than that share of the places so far."""
    if (share := request.live.release.settings.live.max_share) == 1:
        return found
    is_live = np.isin(found.reasons, _LIVE_REASONS)
    others_before = np.cumsum(~is_live)
    needed = np.ceil(is_live.cumsum() * (1 - share) / share - 1e-9)
    turns = np.where(is_live, np.maximum(others_before, needed) + 0.5, others_before)
    order = turns.argsort(kind="stable")
    return found.reordered(order[turns[order] <= np.count_nonzero(~is_live) + 0.5])
