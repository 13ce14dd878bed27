"""The console's first page, which says whether the site is working."""

import asyncio
from datetime import date, datetime
from functools import partial

from litestar import get
from litestar.exceptions import ValidationException
from markupsafe import Markup

from serving.console.rendering import percent, render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.analytics.experiments.store import list_experiments
from suggestry.analytics.overview import Series, load_overview
from suggestry.analytics.plots import MOST_LINES, line_plot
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
    titles = titles_of(worker, {item_id for items in site.top_items.values() for item_id in items})
    values = {"site": site, "titles": titles, "span": span, "spans": _SPANS}
    values |= {"daily_plot": partial(_daily_plot, site.days), "most_lines": MOST_LINES}
    values["experiments"] = await worker.read(list_experiments)

    def drawn() -> HtmlResponse:
        """In a thread, so that requests for lists are answered meanwhile."""
        ui_url = worker.home.section("notices", NoticeSettings).ui_url.rstrip("/") if site.waiting else None
        return render(request, "overview", 200, ui_url=ui_url, age=partial(_age, now), **values)

    return await asyncio.to_thread(drawn)


def _daily_plot(days: list[date], description: str, series: list[Series], measure: str) -> Markup:
    """A line for each of the first few series, of one attribute of its counts."""
    is_rate, labels = measure.endswith("_rate"), [f"{day.day} {day:%b}" for day in days]
    values = {each.name: [getattr(counts, measure) for counts in each.by_day] for each in series[:MOST_LINES]}
    in_full = percent if is_rate else "{:,}".format
    return line_plot(
        description,
        [list(enumerate(line)) for line in values.values()],
        {at: labels[at] for at in (0, len(days) // 2, len(days) - 1)},
        (lambda rate: f"{100 * rate:.3g}%") if is_rate else _abbreviated,
        tips=[
            "\n".join([label, *(f"{name}: {in_full(line[at])}" for name, line in values.items())])
            for at, label in enumerate(labels)
        ],
        is_unfinished=True,
    )


def _abbreviated(count: float) -> str:
    """
    >>> _abbreviated(0.5), _abbreviated(500), _abbreviated(1500), _abbreviated(20_000_000)
    ('', '500', '1.5k', '20M')
    """
    unit, suffix = (1e6, "M") if count >= 1e6 else (1e3, "k") if count >= 1e3 else (1, "")
    return "" if count % 1 else f"{count / unit:g}{suffix}"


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
