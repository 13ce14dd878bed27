"""What the live graph adds to a list: walks, what is hot, and what is read alongside an item."""

from collections.abc import Callable, Sequence

import numpy as np

from suggestry.data.opinions import is_liked
from suggestry.graph.live_graph import Side
from suggestry.live.pulse import interleave
from suggestry.recommend.candidates import NO_CANDIDATES, Candidates, joined, with_reason
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request

_READ_TOGETHER, _NEARBY = (reason_code("live_graph", kind) for kind in ("read_together", "nearby"))
_HOT = reason_code("live_popular", "hot")


async def for_reader(request: Request, found: Candidates) -> Candidates:
    is_active = any(map(is_liked, request.activity.seen.values()))
    return _mixed(request, found, lambda: _walk(request, request.recent_likes, is_active), hot=len(found.items) > 0)


async def for_visit(request: Request, found: Candidates) -> Candidates:
    return _mixed(request, found, lambda: _walk(request, request.viewed[::-1], is_active=True))


async def for_item(request: Request, found: Candidates) -> Candidates:
    def by_cosine() -> Candidates:
        pulse, (item,) = request.live.pulse, request.viewed
        if not pulse.is_live(np.array([item], np.int32))[0]:
            return NO_CANDIDATES
        near = pulse.graph.view().similar(Side.ITEM, item, count=60, samples=1_000, seed=item)
        return with_reason(near.vertices, near.scores, _READ_TOGETHER, item)

    return _mixed(request, found, by_cosine)


def _walk(request: Request, seeds: Sequence[int], is_active: bool) -> Candidates:
    """For a user who has done nothing since the release, it can only add what others have read since."""
    pulse = request.live.pulse
    if not seeds or not (is_active or pulse.is_live(np.array(seeds, np.int32)).any()):
        return NO_CANDIDATES
    items, scores, via = pulse.walk(seeds, request.now, request.visit, 1_000 if is_active else 250)
    reasons = np.where((via[:, None] == np.array(seeds)).any(axis=1), _READ_TOGETHER, _NEARBY).astype(np.int32)
    found = Candidates(items, scores, reasons, via)
    return found if is_active else found.take(pulse.is_live(items))


def _mixed(request: Request, found: Candidates, walk: Callable[[], Candidates], *, hot: bool = False) -> Candidates:
    """Each source gets its share of what is eligible. A live item takes the score of the release's above it."""
    pulse, shares, size = request.live.pulse, request.live.release.settings.shares, len(found.items)

    def mix() -> Candidates | None:
        walked, hottest = walk(), pulse.hot(request.now) if hot and shares.hot else NO_CANDIDATES.items
        if not len(walked.items) + len(hottest):
            return None
        pool = joined(found, walked, with_reason(hottest, np.ones(len(hottest)), _HOT))
        kept = np.flatnonzero(request.eligible[pool.items])
        released, from_graph = np.split(kept, [kept.searchsorted(size)])
        kept = np.concatenate([released, from_graph[pulse.is_fair(pool.items[from_graph])]])
        first_walk, first_hot = kept.searchsorted([size, size + len(walked.items)]).tolist()
        order = kept[interleave(first_walk, first_hot - first_walk, len(kept) - first_hot, shares)]
        scores = (
            found.scores[np.maximum.accumulate(order * (order < size))] if size else 1 / (np.arange(len(order)) + 1)
        )
        return pool.take(order)._replace(scores=scores)

    mixed = request.from_graph(mix) if request.is_live or not request.query.cursor else None
    request.is_live |= mixed is not None
    return mixed or found
