"""What other readers opened just after, or just before, the reader's latest items."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source


def _read_next(request: Request) -> Retrieved:
    if not len(history := request.history):
        return NOTHING
    reads, pull = request.live.activity.reads, request.live.activity.heat.pull
    return Retrieved(*reads.read_next(history, request.eligible, pull, request.now, request.user_number))


READ_NEXT = Source(
    _read_next,
    reason_code("live_graph", "read_together"),
    count=40,
    signals=("near", "after", "near_lately", "before", "next", "after_now"),
    smoothing=1,
    is_live=True,
)
