"""GraphJet's SALSA: where random walks from the reader's latest items lead, which may be several readers away."""

import numpy as np

from suggestry.graph.live_graph import Side
from suggestry.recommend.activity.pull import NOBODY
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source

_WEIGHTS = 0.7 ** np.arange(5)
_STEPS = 100


def _walk(request: Request) -> Retrieved:
    """The items that walks visit. There are none for a reader who has done nothing since the release."""
    if not ((request.user.seen or request.viewed) and len(request.new_reads)):
        return NOTHING
    activity, seeds = request.live.activity, request.history[: len(_WEIGHTS)]
    found = activity.graph.view().salsa(Side.ITEM, seeds, _WEIGHTS[: len(seeds)], steps=_STEPS, count=_STEPS, seed=0)
    keep, unconfirmed_by = request.eligible[found.vertices], activity.heat.pull.unconfirmed_by[found.vertices]
    for user in set(request.muted) - {NOBODY}:
        keep &= unconfirmed_by != user
    return Retrieved(found.vertices[keep], found.scores[keep, None], found.via[keep])


WALKS = Source(_walk, reason_code("live_graph", "nearby"), count=10, signals=("walk",), reason_weight=0.3, is_live=True)
