"""The geometry of a continuous query's error curves, which a template draws as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 48, 548, 10, 210


@dataclass(frozen=True)
class LineChart:
    lines: dict[str, str]
    """For each measure, the `points` of a polyline."""
    levels: list[tuple[float, str]]
    marks: list[tuple[float, str]]
    """The labels along the bottom."""


def chart_of(points: Sequence[dict[str, Any]], measures: Sequence[str]) -> LineChart | None:
    """A chart of errors, once there are two points. Each test takes the same width, and labels give the times."""
    if len(points := [point for point in points if point[measures[0]] is not None]) < 2:
        return None
    tests, values = (
        [point["tests"] for point in points],
        np.array([[each[name] for each in points] for name in measures]),
    )
    # A model's first guesses are wild, and would flatten the rest, so those that fall outside are left out.
    settled = values[:, len(points) // 20 :]
    levels = _round_levels(settled.min(), settled.max())
    across = np.interp(tests, [tests[0], tests[-1]], [LEFT, RIGHT])
    down = np.interp(values, [levels[0], levels[-1]], [BOTTOM, TOP], left=np.nan, right=np.nan)
    marked = sorted({int(across.searchsorted(place)) for place in np.linspace(across[0], across[-1], 4)})
    days = (points[-1]["timestamp"] - points[0]["timestamp"]).days
    return LineChart(
        {
            name: " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, line, strict=True) if not np.isnan(y))
            for name, line in zip(measures, down, strict=True)
        },
        [(y, f"{level:.4g}") for y, level in zip(np.linspace(BOTTOM, TOP, len(levels)).tolist(), levels, strict=True)],
        [(float(across[point]), _label(points[point], days)) for point in marked],
    )


def _round_levels(low: float, high: float) -> list[float]:
    rough = max(high - low, high / 20, 1e-6) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    return [step * level for level in range(math.floor(low / step), math.floor(high / step) + 2)]


def _label(point: dict[str, Any], days: int) -> str:
    moment: datetime = point["timestamp"]
    if not moment.timestamp():
        return f"test {point['tests']:,}"
    return f"{moment.day} {moment:%b %Y}" if days > 3 else f"{moment.day} {moment:%b %H:%M}"
