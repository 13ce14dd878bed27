"""The baseline of an experiment: the most read items, up to the last read, at the half-life that suits the site."""

import numpy as np

from suggestry.recommend.activity.heat import UNDATED_READERS, heat_nearest
from suggestry.recommend.candidates import Candidates, with_reason
from suggestry.recommend.reasons import reason_code
from suggestry.recommend.request import Request
from suggestry.recommend.sources import charts

_MOST_READ = reason_code("baseline", "most_read")
_SPARE = 50
"""Candidates beyond the page, for boosts, caps and repeated titles."""
_MOST_HALVINGS = 500


def most_read(request: Request) -> Candidates:
    """Reads with no time never fade. With live reading off, it is the release's chart."""
    live, query = request.live, request.query
    heat, count = live.activity.heat, query.limit + len(query.cursor.served if query.cursor else ()) + _SPARE
    hottest, _ = heat.hottest(request.eligible, count)
    chart = charts.stored(live.release.charts.get("popular"))
    if not len(hottest):
        return chart
    items = np.union1d(hottest, chart.items[request.eligible[chart.items]][:count]).astype(np.int32)
    rows = heat.of(items, request.now)
    with np.errstate(divide="ignore"):
        undated = np.log2(rows[:, UNDATED_READERS])
    readers = np.logaddexp2(rows[:, heat_nearest(60 * live.release.settings.most_read_minutes)], undated)
    order = (-readers).argsort(kind="stable")[: np.isfinite(readers).sum()]
    return with_reason(items[order], np.exp2(np.maximum(readers[order] - readers.max(), -_MOST_HALVINGS)), _MOST_READ)


def in_place_of_similar(request: Request) -> Candidates:
    """An unknown item is refused, as it is in the other variants."""
    request.live.catalogue.visible(*request.query.item_ids)
    return most_read(request)
