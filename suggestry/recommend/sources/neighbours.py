"""What the recent readers who are most like this one have read: session-based nearest neighbours."""

from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source


def _of_neighbours(request: Request) -> Retrieved:
    if not len(history := request.history):
        return NOTHING
    reads, pull = request.live.activity.reads, request.live.activity.heat.pull
    return Retrieved(*reads.of_neighbours(history, request.eligible, pull, request.now, request.user_number))


NEIGHBOURS = Source(
    _of_neighbours,
    reason_code("live_graph", "read_together"),
    count=30,
    signals=("neighbours", "neighbours_lately"),
    smoothing=1,
    is_live=True,
)
