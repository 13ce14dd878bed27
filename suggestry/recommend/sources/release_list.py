"""The lists that the build made: the reader's own, and the one for anyone."""

import numpy as np

from suggestry.bundle.parts.lists import StoredList
from suggestry.data.tables import ANYONE
from suggestry.recommend.reasons import STORED
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import FALLING, NOTHING, Retrieved, Source
from suggestry.recommend.sources.charts import of_discipline

_WHERE_DATED = 40
"""Of a list's items, where reads have times and live sources have a free hand: they have better ones than the rest."""


def _own(request: Request, muted: int) -> Retrieved:
    """For someone who has no list, or has only now named a discipline, that discipline's chart."""
    release, user, listed = request.live.release, request.user, request.stored_list
    if not listed or ("discipline" in user.profile and not len(request.reader.seen)):
        listed = of_discipline(request.live, request.stated("discipline")) or listed
    found = _eligible(request, listed)
    if "interests" not in user.profile:
        return found
    dropped = {("interest", each) for each in release.interests(request.reader) if each not in request.interests}
    keep = np.array([release.reason(row)[1:3] not in dropped for row in found.evidence.tolist()], bool)
    return Retrieved(*(column[keep] for column in found))


def _for_anyone(request: Request, muted: int) -> Retrieved:
    if request.stored_list and len(request.reader.seen):
        return NOTHING
    return _eligible(request, request.live.release.lists.get(ANYONE))


def _eligible(request: Request, listed: StoredList | None) -> Retrieved:
    if not listed:
        return NOTHING
    (places,) = request.eligible[listed.items[: len(FALLING)]].nonzero()
    live = request.live.release.settings.live
    if request.live.release.now and live.enabled and live.max_share == 1:
        places = places[:_WHERE_DATED]
    return Retrieved(listed.items[places], FALLING[places], listed.reasons[places].view(np.int32))


OWN = Source(_own, STORED, count=100, signals=("release",), say=3)
FOR_ANYONE = Source(_for_anyone, STORED, count=30, signals=("anyone",), say=0.3)
