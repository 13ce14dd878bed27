"""The release's charts: what is popular, and what is trending."""

from collections.abc import Iterator

import numpy as np

from suggestry.bundle.release import StoredList
from suggestry.live.state import LiveState
from suggestry.recommend.candidates import NO_CANDIDATES, Candidates, best_first, with_reason
from suggestry.recommend.reasons import STORED, reason_code
from suggestry.recommend.request import Request

_IN_CATALOGUE = reason_code("catalogue", "catalogue")


def stored(found: StoredList | None) -> Candidates:
    return with_reason(found.items, found.scores, STORED, found.reasons) if found else NO_CANDIDATES


async def most_popular(request: Request) -> Candidates:
    live, discipline = request.live, request.query.discipline
    request.degraded |= bool(discipline and not _of_discipline(live, discipline))
    return next(popular(request), NO_CANDIDATES)


async def trending(request: Request) -> Candidates:
    return within_discipline(request, stored(request.live.release.charts.get("trending")))


def popular(request: Request) -> Iterator[Candidates]:
    return in_discipline_first(request.live, request.query.discipline)


def site_wide(request: Request) -> Iterator[Candidates]:
    return in_discipline_first(request.live, None)


def in_discipline_first(live: LiveState, discipline: str | None) -> Iterator[Candidates]:
    """The most read in the discipline, then on the whole site, and then everything else."""
    if discipline and (chart := _of_discipline(live, discipline)):
        yield stored(chart)
    yield from (stored(chart) for name in ("popular", "rest") if (chart := live.release.charts.get(name)))
    if live.catalogue.fresh:
        yield best_first(dict.fromkeys(live.catalogue.fresh, 1.0), _IN_CATALOGUE)


def within_discipline(request: Request, found: Candidates) -> Candidates:
    """Those that the readers in the query's discipline read, if it names one."""
    if not (discipline := request.query.discipline):
        return found
    return found.take(np.isin(found.items, stored(_of_discipline(request.live, discipline)).items))


def _of_discipline(live: LiveState, discipline: str) -> StoredList | None:
    return live.release.charts.get(f"popular:{discipline.lower()}")
