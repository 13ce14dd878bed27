"""The geometry of a plot by day. Places are percentages of its box, so that its text stays legible at any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise

from suggestry.analytics.overview import Series

MOST_LINES = 6
"""The style sheet has a colour for each."""

Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    path: str
    """Through the days that have ended, with a gap at any that has no value."""
    to_today: str
    dots: list[Point]
    """The values that no line reaches."""


@dataclass(frozen=True)
class Plot:
    lines: list[Line]
    levels: list[tuple[float, str]]
    marks: list[tuple[float, str]]
    """The labels along the bottom."""
    tips: list[tuple[float, str]]
    """For each day, where its column starts and what pointing at it shows."""
    column_width: float


def plot_of(series: Sequence[Series], measure: str, days: Sequence[date]) -> Plot:
    """A plot of one attribute of the first few series' counts. Its scale starts at zero."""
    is_rate, drawn = measure.endswith("_rate"), series[:MOST_LINES]
    rows: list[list[float | None]] = [[getattr(counts, measure) for counts in each.by_day] for each in drawn]
    levels = _round_levels(max((value or 0 for row in rows for value in row), default=0), is_rate=is_rate)
    width = 100 / len(days)
    across = [round(width * (at + 0.5), 2) for at in range(len(days))]

    def down(value: float) -> float:
        return round(100 - 100 * value / levels[-1], 2)

    def tip(at: int) -> str:
        values = (percent(row[at]) if is_rate else f"{row[at]:,}" for row in rows)
        named = (f"{each.name}: {value}" for each, value in zip(drawn, values, strict=True))
        return "\n".join([_label(days[at]), *named])

    return Plot(
        [
            _line([None if value is None else (x, down(value)) for x, value in zip(across, row, strict=True)])
            for row in rows
        ],
        [(down(level), f"{100 * level:.3g}%" if is_rate else _short(level)) for level in levels],
        [(across[at], _label(days[at])) for at in (0, len(days) // 2, -1)],
        [(round(width * at, 2), tip(at)) for at in range(len(days))],
        round(width, 2),
    )


def percent(rate: float | None) -> str:
    return "\N{EN DASH}" if rate is None else f"{rate:.2%}"


def _line(points: list[Point | None]) -> Line:
    """
    >>> _line([(0, 5), None, (2, 5), (3, 6), (4, 7)])
    Line(path='M0 5M2 5L3 6', to_today='M3 6L4 7', dots=[(0, 5)])
    """

    def path(some: list[Point | None]) -> str:
        return "".join(f"{'L' if last else 'M'}{each[0]} {each[1]}" for last, each in pairwise([None, *some]) if each)

    beside = zip([None, *points], points, [*points[1:], None], strict=False)
    return Line(
        path(points[:-1]), path(points[-2:]), [each for last, each, then in beside if each and not (last or then)]
    )


def _round_levels(highest: float, *, is_rate: bool) -> list[float]:
    """
    >>> _round_levels(1300, is_rate=False), _round_levels(1, is_rate=False), _round_levels(0, is_rate=True)
    ([0, 500, 1000, 1500], [0, 1], [0.0, 0.01])
    """
    rough = (highest / 4 or 0.01) if is_rate else max(highest / 4, 1)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * level for level in range(max(math.ceil(highest / step), 1) + 1)]


def _short(number: float) -> str:
    """
    >>> _short(500), _short(1500), _short(20_000_000)
    ('500', '1.5k', '20M')
    """
    unit, suffix = next(each for each in ((1e6, "M"), (1e3, "k"), (1, "")) if max(number, 1) >= each[0])
    return f"{number / unit:g}{suffix}"


def _label(day: date) -> str:
    return f"{day.day} {day:%b}"
