"""What is popular, and what is trending: the release's charts, with what has been read since."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np
from cachetools import FIFOCache

from suggestry.bundle.parts.lists import StoredList
from suggestry.core.arrays import Floats, Indices, Mask
from suggestry.core.matrices.memos import once_each
from suggestry.core.matrices.tallies import largest
from suggestry.core.times import DAY
from suggestry.recommend.activity.heat import LIVE_READERS, TEN_DAYS, TWO_DAYS, UNDATED_READERS
from suggestry.recommend.activity.windows import Window
from suggestry.recommend.candidates import NO_CANDIDATES, Candidates, joined, with_reason
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.reasons import STORED, reason_code
from suggestry.recommend.request import Request

_IN_CATALOGUE = reason_code("catalogue", "catalogue")
_POPULAR, _RISING = reason_code("popular", "popular"), reason_code("trending", "rising")
_FEWEST_READERS = 3
"""Since the release, for an item to climb a chart."""
_LEAST_UPLIFT = 2
_SPARE = 200
"""Candidates beyond the page, for boosts, caps and a discipline."""
_HOTTEST, _CHARTS_KEPT = 100, 32


def popular(request: Request) -> Candidates:
    """Readers, halved every ten days. Reads do not say a reader's discipline, so its chart is the release's."""
    live, discipline = request.live, request.query.discipline
    if request.query.window and request.is_live:
        return within_discipline(request, _most_read_in(request, request.query.window))
    if chart := of_discipline(live, discipline):
        return stored(chart)
    request.degraded |= bool(discipline or request.query.window)
    return _shared(_most_read, request)


def trending(request: Request) -> Candidates:
    return within_discipline(request, _shared(_rising, request))


def _shared(chart: Callable[[Request, Mask], Candidates], request: Request) -> Candidates:
    """A chart, made once for all requests in one second, unless somebody reads or an item changes in between.

    Paging passes over what a reader has seen. Only one who has seen nearly all of it needs a chart of their own.
    """
    live = request.live
    moment = int(request.now), live.activity.reads.count, live.catalogue.revision
    if (key := (chart, request.filters, request.policy, moment)) not in (latest := _latest_charts(live)):
        latest[key] = chart(request, request.eligible_for_anyone())
    is_unseen = request.eligible.take(latest[key].items[:_HOTTEST])
    has_enough = np.count_nonzero(is_unseen) >= min(request.query.depth, len(is_unseen))
    return latest[key] if has_enough else chart(request, request.eligible)


@once_each
def _latest_charts(live: LiveState) -> FIFOCache[Hashable, Candidates]:
    return FIFOCache(_CHARTS_KEPT)


def _most_read(request: Request, eligible: Mask) -> Candidates:
    live = request.live
    released, (items, rows) = stored(live.release.charts.get("popular")), _read_since(request, eligible)
    readers = _readers(rows)
    if len(items) and len(released.items):  # The chart's scores are relative, so readers set their scale.
        top = released.items[:20].astype(np.int32)
        scale = np.median(_readers(live.activity.heat.of(top, request.now)) / released.scores[: len(top)])
        readers /= max(scale, 1e-9)
    return _merged(released, with_reason(items, readers, _POPULAR))


def _rising(request: Request, eligible: Mask) -> Candidates:
    """By uplift, as the `trending` model has it. What the release found halves every two days."""
    released, (items, rows) = stored(request.live.release.charts.get("trending")), _read_since(request, eligible)
    recent = np.exp2(rows[:, TWO_DAYS])
    usual = np.maximum(np.exp2(rows[:, TEN_DAYS]) - recent, 0) / 4  # At a steady rate, the two are equal.
    uplift = (recent - usual) / np.sqrt(usual + 3)
    fading = 0.5 ** min(max(request.now - (request.live.release.now or 0), 0) / (2 * DAY), 100)
    rising = with_reason(items, uplift, _RISING).take(uplift >= _LEAST_UPLIFT)
    return _merged(released._replace(scores=released.scores * fading), rising)


def filling(request: Request) -> Iterator[Candidates]:
    """The most read in the query's discipline, then on the whole site, and then everything else."""
    live = request.live
    yield stored(of_discipline(live, request.query.discipline))
    yield from (stored(live.release.charts.get(name)) for name in ("popular", "rest"))
    newest = live.catalogue.newest_first
    yield with_reason(newest, np.ones(len(newest)), _IN_CATALOGUE)


def filling_of_popular(request: Request) -> Iterator[Candidates]:
    """A window's chart has only what was read in it."""
    return iter(()) if request.query.window and request.is_live else filling(request)


def within_discipline(request: Request, found: Candidates) -> Candidates:
    """Those that the readers in the query's discipline read, if it names one."""
    if not (discipline := request.query.discipline):
        return found
    return found.take(np.isin(found.items, stored(of_discipline(request.live, discipline)).items))


def of_discipline(live: LiveState, discipline: str | None) -> StoredList | None:
    return live.release.charts.get(f"popular:{discipline.lower()}") if discipline else None


def stored(found: StoredList | None) -> Candidates:
    return with_reason(found.items, found.scores, STORED, found.reasons) if found else NO_CANDIDATES


def _most_read_in(request: Request, window: Window) -> Candidates:
    eligible = request.eligible
    readers = request.live.activity.windows[window].counts(len(eligible), request.now) * eligible
    items = largest(readers, min(request.query.depth + _SPARE, int(np.count_nonzero(readers))))
    return with_reason(items, readers[items], _POPULAR)


def _read_since(request: Request, eligible: Mask) -> tuple[Indices, Floats]:
    """The hottest eligible items that several have read since the release, with their rows of heat."""
    heat = request.live.activity.heat
    items, _ = heat.hottest(eligible, _HOTTEST)
    rows = heat.of(items, request.now)
    keep = rows[:, LIVE_READERS] >= _FEWEST_READERS
    return items[keep], rows[keep]


def _readers(rows: Floats) -> Floats:
    return np.asarray(np.exp2(rows[:, TEN_DAYS]) + rows[:, UNDATED_READERS])


def _merged(released: Candidates, live: Candidates) -> Candidates:
    """An item that is in both has the higher of its places, since paging passes over its second."""
    if not len(live.items):
        return released
    both = joined(released, live)
    return both.take(np.argsort(-both.scores, kind="stable"))
