"""What is read most, over the last minutes, hours and days."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NO_EVIDENCES, Retrieved, Source

_BY_EACH_HALF_LIFE = 20


def _hottest(request: Request) -> Retrieved:
    items, scores = request.live.activity.heat.hottest(request.eligible, _BY_EACH_HALF_LIFE, request.muted)
    return Retrieved(items, scores, NO_EVIDENCES[: len(items)])


HOT = Source(_hottest, reason_code("live_popular", "hot"), count=100, is_live=True)
