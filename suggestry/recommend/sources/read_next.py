"""What other readers opened just after, or just before, the reader's latest items."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source


def _read_next(request: Request, muted: int) -> Retrieved:
    if not len(history := request.history):
        return NOTHING
    reads = request.live.activity.reads
    return Retrieved(*reads.read_next(history, request.eligible, request.now, request.user.number, muted))


READ_NEXT = Source(
    _read_next,
    reason_code("live_graph", "read_together"),
    count=40,
    signals=("near", "after", "near_lately", "before", "next"),
    doubt=1,
    is_live=True,
)
