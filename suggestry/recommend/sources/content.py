"""Items whose headlines are like those that the reader has read. It alone reaches far into what nobody has read."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source, in_order

_USUAL, _WHEN_NARROW = (15, 400), (150, 4_000)
"""How many items to find, from how many postings. Under a filter, the other sources may have little to offer."""


def _nearest(request: Request) -> Retrieved:
    if not len(request.history):
        return NOTHING
    filters = request.query.filters
    effort = _WHEN_NARROW if filters.categories or filters.max_age_days else _USUAL
    return in_order(request.live.catalogue.headlines.nearest(request.taste, request.eligible, *effort))


CONTENT = Source(_nearest, reason_code("content", "alike"), count=_WHEN_NARROW[0], reason_weight=0.7)
