"""Impression discounting and dithering."""

import numpy as np

from suggestry.core.times import DAY
from suggestry.ranking.dithering import dither
from suggestry.recommend.candidates import Candidates
from suggestry.recommend.request import Request

_USUAL_DITHERING, _UNDER_AN_ARTICLE = 1.5, 5.0
"""For a client that sets none. It fades as clicks are counted, since the draws of click rates then vary the lists.

It is stronger under an article, where the site's most read story would otherwise lead the list on every page.
"""


def discount_and_dither(request: Request, found: Candidates) -> Candidates:
    """Lower the items that the reader has passed over, and add noise. Later pages keep their order."""
    client, shown = request.client, request.user.shown
    ranks = np.arange(1.0, len(found.items) + 1)
    if shown and client.discounting:
        repeats = [(place, *shown[item][:2]) for place, item in enumerate(found.items.tolist()) if item in shown]
        if repeats:
            places, times, last = map(np.array, zip(*repeats, strict=True))
            factor = request.live.release.settings.discount.factor(times, np.maximum(request.now - last, 0) / DAY)
            lowered = found.scores[places] * factor**client.discounting
            ranks[places] = np.maximum(np.searchsorted(-found.scores, -lowered) + 0.5, ranks[places])
    usual = _USUAL_DITHERING if request.page is None else _UNDER_AN_ARTICLE
    epsilon = client.dithering or usual ** ((1 - request.live.rates.exploration) ** 2)
    return found.reordered(dither(ranks, epsilon, request.seed))
