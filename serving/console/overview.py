"""The console's first page, which says whether the site is working."""

import asyncio
from datetime import datetime
from functools import partial

from litestar import get
from litestar.exceptions import ValidationException

from serving.console import plots
from serving.console.rendering import render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.analytics.experiments.store import list_experiments
from suggestry.analytics.overview import load_overview
from suggestry.core.times import DAY
from suggestry.delivery.console.explanations import titles_of
from suggestry.storage.notices import NoticeSettings

_SPANS, _USUAL_SPAN = ("7", "30", "90"), "30"


@get("/console")
async def overview(request: AnyRequest) -> HtmlResponse:
    worker, span = worker_of(request), request.query_params.get("days", _USUAL_SPAN)
    if span not in _SPANS:
        raise ValidationException(f"`days` is one of {', '.join(_SPANS)}.")
    now = worker.clock()
    site = await worker.read(lambda db: load_overview(db, now, int(span)))
    values = {"site": site, "titles": titles_of(worker, site.top_items), "span": span, "spans": _SPANS, "plots": plots}
    values["experiments"] = await worker.read(list_experiments)

    def drawn() -> HtmlResponse:
        """In a thread, so that requests for lists are answered meanwhile."""
        ui_url = worker.home.section("notices", NoticeSettings).ui_url.rstrip("/") if site.waiting else None
        return render(request, "overview", 200, ui_url=ui_url, age=partial(_age, now), **values)

    return await asyncio.to_thread(drawn)


def _age(now: float, then: datetime) -> str:
    """
    >>> [_age(seconds, datetime.fromisoformat("1970-01-01T00:00Z")) for seconds in (-5, 60, 100_000, 200_000)]
    ['just now', '1 minute ago', '27 hours ago', '2 days ago']
    """
    seconds = now - then.timestamp()
    for unit, length, least in (("day", DAY, 2), ("hour", 3600, 1), ("minute", 60, 1)):
        if (number := int(seconds // length)) >= least:
            return f"{number:,} {unit}{'s' * (number != 1)} ago"
    return "just now"


HANDLERS = [overview]
