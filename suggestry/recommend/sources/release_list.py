"""The lists that the build made: the reader's own, and the one for anyone."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from suggestry.bundle.parts.lists import StoredList
from suggestry.core.arrays import Indices, Mask, Scores
from suggestry.core.matrices.tallies import first_where, gather
from suggestry.data.tables import ANYONE
from suggestry.recommend.reasons import STORED
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source
from suggestry.recommend.sources.charts import of_discipline

_DEEPEST = 2_000
_WHERE_DATED = 40
"""How many of a list's items to take where reads have times and `live.max_share` is 1. Live sources beat the rest."""


def _own(request: Request) -> Retrieved:
    """The reader's stored list or, if they have none or have only now named a discipline, that discipline's chart."""
    release, user, listed = request.live.release, request.user, request.stored_list
    if not listed or ("discipline" in user.profile and not len(request.reader.seen)):
        listed = of_discipline(request.live, request.stated("discipline")) or listed
    found = _eligible(request, listed)
    if "interests" not in user.profile:
        return found
    dropped = {("interest", each) for each in release.interests(request.reader) if each not in request.interests}
    keep = np.array([release.reason(row)[1:3] not in dropped for row in found.evidence.tolist()], bool)
    return Retrieved(*(column[keep] for column in found))


def _for_anyone(request: Request) -> Retrieved:
    if request.stored_list and len(request.reader.seen):
        return NOTHING
    return _eligible(request, request.live.release.lists.get(ANYONE))


def _eligible(request: Request, listed: StoredList | None) -> Retrieved:
    if not listed:
        return NOTHING
    is_free = request.live.release.now and request.is_live and request.max_share == 1
    return Retrieved._make(
        _first(listed.items, listed.reasons, request.eligible, _WHERE_DATED if is_free else _DEEPEST)
    )


@njit(cache=True)
def _first(items: Indices, reasons: NDArray[np.uint32], eligible: Mask, count: int) -> tuple[Indices, Scores, Indices]:
    """A list's first eligible items, each with the signal of its position in the whole list."""
    places = first_where(items[:_DEEPEST], eligible, count)
    signals = np.empty((len(places), 1), np.float32)
    for at, place in enumerate(places):
        signals[at, 0] = 1 / np.sqrt(np.float32(place + 1))
    return gather(items, places), signals, gather(reasons.view(np.int32), places)


OWN = Source(_own, STORED, count=100, signals=("release",), reason_weight=3)
FOR_ANYONE = Source(_for_anyone, STORED, count=30, signals=("anyone",), reason_weight=0.3)
