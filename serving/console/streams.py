"""The dashboard of continuous queries."""

from datetime import datetime
from typing import Any

from litestar import get

from serving.console.rendering import render
from serving.context import AnyRequest, worker_of
from serving.pages.responses import HtmlResponse
from suggestry.analytics.plots import line_plot
from suggestry.delivery.console.stream_status import watch


@get(["/console/streams", "/streams"])
async def dashboard(request: AnyRequest) -> HtmlResponse:
    return render(request, "streams", queries=await watch(worker_of(request).streams), error_plot=_error_plot)


def _error_plot(description: str, points: list[dict[str, Any]], measure: str) -> str:
    """A measure's overall and moving values by the number of tests, once there are two points."""
    if len(points := [point for point in points if point[measure] is not None]) < 2:
        return ""
    lines = [[(point["tests"], point[name]) for point in points] for name in (measure, f"moving_{measure}")]
    # A model's first errors are large and would flatten the rest, so they do not set the scale.
    settled = [value for line in lines for _, value in line[len(line) // 20 :]]
    first, last = points[0], points[-1]
    middle = min(points, key=lambda point: abs(2 * point["tests"] - first["tests"] - last["tests"]))
    days = (last["timestamp"] - first["timestamp"]).days
    labels = {each["tests"]: _time_label(each["timestamp"], each["tests"], days) for each in (first, middle, last)}
    return line_plot(description, lines, labels, y_range=(min(settled), max(settled)))


def _time_label(moment: datetime, tests: int, days_shown: int) -> str:
    if not moment.timestamp():  # The events had no times.
        return f"test {tests:,}"
    return f"{moment.day} {moment:%b %Y}" if days_shown > 3 else f"{moment.day} {moment:%b %H:%M}"


HANDLERS = [dashboard]
