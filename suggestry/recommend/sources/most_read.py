"""The most read items: the baseline of experiments and of the gate. It follows every read."""

from collections.abc import Sequence

import numpy as np

from suggestry.core.arrays import Floats, Indices
from suggestry.recommend.activity.heat import HALF_LIFE_MINUTES, UNDATED_READERS
from suggestry.recommend.candidates import Candidates, with_reason
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources import charts

_MOST_READ = reason_code("baseline", "most_read")
_SPARE = 50
"""Candidates beyond the page, for boosts, caps and repeated titles."""
_MOST_HALVINGS = 500


def most_read(request: Request) -> Candidates:
    """The most read items, at the half-life that did best in the replay. With live reading off, the stored chart."""
    minutes = request.live.release.settings.most_read_minutes
    nearest = HALF_LIFE_MINUTES[np.abs(np.log(np.divide(HALF_LIFE_MINUTES, minutes))).argmin()]
    return by_half_life(request, [nearest])[0]


def by_half_life(request: Request, half_lives: Sequence[int]) -> list[Candidates]:
    """The list at each of these `HALF_LIFE_MINUTES`. Reads with no time never fade."""
    live, query = request.live, request.query
    heat, count = live.activity.heat, query.depth + _SPARE
    hottest, _ = heat.hottest(request.eligible, count)
    chart = charts.stored(live.release.charts.get("popular"))
    chart = chart.take(request.eligible[chart.items])
    if not len(hottest):
        return [chart] * len(half_lives)
    items = np.union1d(hottest, chart.items[:count]).astype(np.int32)
    rows, columns = heat.of(items, request.now), [HALF_LIFE_MINUTES.index(each) for each in half_lives]
    with np.errstate(divide="ignore"):
        readers = np.logaddexp2(rows[:, columns].T, np.log2(rows[:, UNDATED_READERS]))
    return [_in_order(items, each) for each in readers]


def _in_order(items: Indices, log_readers: Floats) -> Candidates:
    order = (-log_readers).argsort(kind="stable")[: np.isfinite(log_readers).sum()]
    scores = np.exp2(np.maximum(log_readers[order] - log_readers.max(), -_MOST_HALVINGS))
    return with_reason(items[order], scores, _MOST_READ)


def in_place_of_similar(request: Request) -> Candidates:
    """An unknown item is refused, as it is in the other variants."""
    request.live.catalogue.visible(*request.query.item_ids)
    return most_read(request)
