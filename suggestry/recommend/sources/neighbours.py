"""What the recent readers who are most like this one have read: session-based nearest neighbours."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source


def _of_neighbours(request: Request, muted: int) -> Retrieved:
    if not len(history := request.history):
        return NOTHING
    reads = request.live.activity.reads
    return Retrieved(*reads.of_neighbours(history, request.eligible, request.now, request.user.number, muted))


NEIGHBOURS = Source(
    _of_neighbours,
    reason_code("live_graph", "read_together"),
    count=30,
    signals=("neighbours", "neighbours_lately"),
    doubt=1,
    is_live=True,
)
