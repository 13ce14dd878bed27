"""Items that are like some others: by the release's lists, their headlines and meaning, and their readers since."""

import numpy as np
from numba import njit

from suggestry.core.arrays import Indices, Mask, Scores
from suggestry.recommend.activity.heat import LIVE_READERS, READERS
from suggestry.recommend.activity.pull import NOBODY
from suggestry.recommend.candidates import Candidates, joined, with_reason
from suggestry.recommend.reasons import LEAST_COSINE, reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources import meaning
from suggestry.recommend.sources.base import NOTHING, Retrieved, Source

_SIMILAR, _READ_TOGETHER = reason_code("similar_items", "similar"), reason_code("live_graph", "read_together")
_SEEDS = 5


def _to_new_reads(request: Request) -> Retrieved:
    """Items like those read since the release. The stored list already covers earlier reading."""
    if not (seeds := request.new_reads[:_SEEDS].tolist()):
        return NOTHING
    is_new = request.live.catalogue.is_new
    near = [_by_headline(request, seed, 30) if is_new(seed) else request.live.release.similar(seed) for seed in seeds]
    items, cosines = zip(*near, strict=True)
    seeds_and_sizes = np.array([seeds, [*map(len, items)]], np.int32)
    return Retrieved(*_weighed(np.concatenate(items), np.concatenate(cosines), seeds_and_sizes, request.eligible))


@njit(cache=True)
def _weighed(items: Indices, cosines: Scores, seeds: Indices, eligible: Mask) -> tuple[Indices, Scores, Indices]:
    """The eligible items, with cosine ^ 2 / their seed's place. `seeds` has the seeds, and then their sizes."""
    signals, via, start, found = np.empty((len(items), 1), np.float32), np.empty(len(items), np.int32), 0, 0
    for place in range(seeds.shape[1]):
        for at in range(start, start + seeds[1, place]):
            items[found], signals[found, 0], via[found] = items[at], cosines[at] ** 2 / (place + 1), seeds[0, place]
            found += eligible[items[at]]
        start += seeds[1, place]
    return items[:found], signals[:found], via[:found]


SIMILAR = Source(_to_new_reads, _SIMILAR, count=30, signals=("similar",), reason_weight=1.5)


def to_item(request: Request) -> Candidates:
    """Items like the one that the query names. All four kinds of likeness are cosines."""
    live = request.live
    live.catalogue.visible(*request.query.item_ids)
    (item,) = request.viewed
    near, cosines = _by_headline(request, item, 100)
    found = [with_reason(near, cosines, _SIMILAR, item), _by_readers(request, item), meaning.near_item(request, item)]
    if not live.catalogue.is_new(item):
        found[0] = found[0].take(near >= len(live.release.item_ids))
        found.append(with_reason(*live.release.similar(item), _SIMILAR, item))
    pool = joined(*found)
    return pool.take(np.argsort(-pool.scores, kind="stable"))


def _by_headline(request: Request, item: int, count: int) -> tuple[Indices, Scores]:
    """Items with similar headlines, for items that the release lacks. Headlines are short, so they count for less."""
    headlines = request.live.catalogue.headlines
    profile = headlines.profile(np.array([item], np.int32))
    near = headlines.nearest(profile, request.eligible, count, 10 * count)
    cosines = headlines.cosines(profile, near)[:, 0]
    keep = cosines >= LEAST_COSINE
    return near[keep], cosines[keep] * np.float32(0.7)


def _by_readers(request: Request, item: int) -> Candidates:
    """Items with at least two readers in common with this one. Each adds at most 1 to a score."""
    activity, seed = request.live.activity, np.array([item], np.int32)
    near, scores, _ = activity.reads.of_neighbours(seed, request.eligible, activity.heat.pull, request.now, NOBODY)
    rows, (own,) = activity.heat.of(near, request.now), activity.heat.of(seed, request.now)
    keep = (scores[:, 0] > 1) & (rows[:, LIVE_READERS] > 1) & (own[LIVE_READERS] > 1)
    return with_reason(near[keep], scores[keep, 0] / np.sqrt(rows[keep, READERS] * own[READERS]), _READ_TOGETHER, item)
