"""Line and bar plots as inline SVG, for the console and the evaluation report.

Coordinates are percentages of the plot's box, so text stays legible at any width. `templates/*_plot.html` have the
markup, and a page that shows a plot needs `templates/static/plots.css`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from suggestry.core.rendering import render

MOST_LINES = 6
"""The style sheet has this many colours."""


class Bar(NamedTuple):
    label: str
    value: float
    colour: int = 1
    interval: tuple[float, float] | None = None


def line_plot(
    description: str,
    lines: Sequence[Sequence[tuple[float, float | None]]],
    x_labels: Mapping[float, str],
    y_label: Callable[[float], str] = "{:.4g}".format,
    *,
    y_range: tuple[float, float] | None = None,
    tips: Sequence[str] = (),
    is_unfinished: bool = False,
) -> Markup:
    """Lines of (x, y) points, with a gap where y is None or outside `y_range`, which by default starts at zero.

    The x axis runs from the first label to the last. `tips` are shown on hover, one for each of evenly spaced points.
    `is_unfinished` draws each line's last segment dashed.
    """
    ticks = _round_ticks(*y_range or (0, max((y or 0 for line in lines for _, y in line), default=0)))
    across, down = partial(_percent, min(x_labels), max(x_labels)), partial(_percent, ticks[-1], ticks[0])
    drawn = []
    for line in lines:
        points = [None if y is None or not ticks[0] <= y <= ticks[-1] else (across(x), down(y)) for x, y in line]
        solid, dashed = (points[:-1], points[-2:]) if is_unfinished else (points, [])
        dots = [run[0] for run in _unbroken_runs(points) if len(run) == 1]
        drawn.append({"solid": _unbroken_runs(solid), "dashed": _unbroken_runs(dashed), "dots": dots})
    x_axis, y_axis = {across(x): text for x, text in x_labels.items()}, {down(y): y_label(y) for y in ticks}
    return Markup(render("line_plot.html", description=description, lines=drawn, xs=x_axis, ys=y_axis, tips=tips))


def bar_plot(bars: Sequence[Bar], value_label: Callable[[float], str]) -> Markup:
    """Horizontal bars from zero, each with its label, its value and any interval."""
    ends = [0, *(end for bar in bars for end in (bar.value, *(bar.interval or ())))]
    across = partial(_percent, min(ends), max(ends))
    return Markup(render("bar_plot.html", bars=bars, across=across, value_label=value_label))


def _percent(start: float, end: float, value: float) -> float:
    return round(100 * (value - start) / ((end - start) or 1), 2)


def _unbroken_runs(points: Sequence[tuple[float, float] | None]) -> list[list[tuple[float, float] | None]]:
    return [list(run) for is_drawn, run in groupby(points, bool) if is_drawn]


def _round_ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range.

    >>> _round_ticks(0, 1300), _round_ticks(0, 0), _round_ticks(20, 20)
    ([0, 500, 1000, 1500], [0.0, 0.5, 1.0], [20.0, 20.5])
    """
    high = high or 1
    rough = max(high - low, high / 20) / 4
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [step * tick for tick in range(first, max(math.ceil(high / step), first + 1) + 1)]
