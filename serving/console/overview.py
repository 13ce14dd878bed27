"""The console's first page, which says whether the site is working."""

import asyncio
from collections.abc import Mapping
from datetime import UTC, date, datetime
from functools import partial

from litestar import get
from litestar.exceptions import ValidationException
from markupsafe import Markup

from serving.console.rendering import percent, render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse, url
from suggestry.analytics.dimensions import DayRange, parse_day
from suggestry.analytics.experiments.store import list_experiments
from suggestry.analytics.overview import Series, load_overview
from suggestry.analytics.plots import MOST_LINES, line_plot
from suggestry.core.errors import SuggestryError
from suggestry.core.times import DAY
from suggestry.delivery.console.explanations import titles_of
from suggestry.storage.notices import NoticeSettings

_SPANS, _USUAL_SPAN = (7, 30, 90), 30
_MOST_DAYS = 3660


@get("/console")
async def overview(request: AnyRequest) -> HtmlResponse:
    worker = worker_of(request)
    now = worker.clock()
    today = datetime.fromtimestamp(now, UTC).date()
    period = _period(request.query_params, today)
    site = await worker.read(lambda db: load_overview(db, now, period))
    titles = titles_of(worker, {item_id for items in site.top_items.values() for item_id in items})
    values = {"site": site, "titles": titles, "period": period, "today": today, "shortcuts": _shortcuts(today)}
    values |= {"daily_plot": partial(_daily_plot, site.days, today), "most_lines": MOST_LINES}
    values["experiments"] = await worker.read(list_experiments)

    def drawn() -> HtmlResponse:
        """In a thread, so that requests for lists are answered meanwhile."""
        ui_url = worker.home.section("notices", NoticeSettings).ui_url.rstrip("/") if site.waiting else None
        return render(request, "overview", 200, ui_url=ui_url, age=partial(_age, now), **values)

    return await asyncio.to_thread(drawn)


def _period(asked: Mapping[str, str], today: date) -> DayRange:
    """From `since` to `until`, which are written as for `suggestry report`. `days` counts back from `until`."""
    since, until, days = (asked.get(name, "").strip() for name in ("since", "until", "days"))
    if days and days not in map(str, _SPANS):
        raise ValidationException("Choose 7, 30 or 90 days, or give a first and a last day.")
    try:
        last = min(parse_day(until or "today", today), today)
        first = parse_day(since or f"{int(days or _USUAL_SPAN) - 1} days ago", today if since else last)
    except SuggestryError as error:
        raise ValidationException(str(error)) from None
    if not 0 <= (last - first).days < _MOST_DAYS:
        raise ValidationException("The first day must not be after the last day or today, or over ten years before.")
    return DayRange(first, last)


def _shortcuts(today: date) -> dict[str, tuple[str, DayRange]]:
    """By label, the address of a usual period and its days. An address is relative to today, so a bookmark keeps up."""
    asked = {"Today": {"since": "today"}, "Yesterday": {"since": "yesterday", "until": "yesterday"}}
    asked |= {f"{days} days": {"days": str(days)} for days in _SPANS}
    return {label: (url("/console", **query), _period(query, today)) for label, query in asked.items()}


def _daily_plot(days: list[date], today: date, description: str, series: list[Series], measure: str) -> Markup:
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
        is_unfinished=days[-1] == today,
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
