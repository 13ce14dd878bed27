"""The evaluation report: one HTML page, with its plots as SVG."""

import warnings
from collections.abc import Callable
from functools import wraps
from io import StringIO
from typing import Concatenate, ParamSpec

import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import RcKeyType

from suggestry.analytics.evaluation import NOTHING_REPLAYED, SHOWN, Evaluation
from suggestry.core.rendering import render

_INK, _ACCENT = "#5d647a", "#4338ca"
_KIND_COLOURS = {"final": _ACCENT, "baseline": "#d97706", "ranker": "#a5a0ee", "model": "#aab0c0"}
_STYLE: dict[RcKeyType, object] = {
    "svg.fonttype": "none",  # The browser draws the text, in whatever script it is.
    "text.parse_math": False,  # A site's categories may have dollar signs.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _INK,
    "legend.frameon": False,
}
_MOST_WEIGHTS = 15
P = ParamSpec("P")
_THRESHOLD = "Threshold: the share of candidates that score below it"


def _svg(draw: Callable[Concatenate[Axes, P], None]) -> Callable[P, str]:
    @wraps(draw)
    def plot(*arguments: P.args, **keywords: P.kwargs) -> str:
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            figure = Figure(figsize=(5.4, 3.6), layout="constrained")
            draw(figure.subplots(), *arguments, **keywords)
            figure.savefig(
                text := StringIO(), format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
            )
        return "<svg" + text.getvalue().partition("<svg")[2]

    return plot


@_svg
def comparison(axes: Axes, results: pl.DataFrame) -> None:
    """One metric of every list, with its interval."""
    rows = results.sort("value")
    reach = [(rows["value"] - rows["low"]).clip(0), (rows["high"] - rows["value"]).clip(0)]
    colours = [_KIND_COLOURS[kind] for kind in rows["kind"]]
    axes.barh(range(rows.height), rows["value"], xerr=reach, color=colours, ecolor=_INK, tick_label=rows["name"])


@_svg
def lines(axes: Axes, curves: pl.DataFrame, x: str, y: str, labels: tuple[str, str]) -> None:
    for (ranker,), points in curves.group_by("ranker", maintain_order=True):
        start = [0.0] if x == "false_alarms" else []
        axes.plot([*start, *points[x]], [*start, *points[y]], label=ranker, linewidth=1.4)
    axes.set(xlabel=labels[0], ylabel=labels[1], xlim=(0, 1), ylim=(0, None))
    axes.legend()


@_svg
def weights(axes: Axes, fitted: pl.DataFrame) -> None:
    rows = fitted.sort(pl.col("weight").abs()).tail(_MOST_WEIGHTS)
    colours = [_ACCENT if weight > 0 else _KIND_COLOURS["baseline"] for weight in rows["weight"]]
    axes.barh(range(rows.height), rows["weight"], color=colours, tick_label=rows["feature"])


@_svg
def bars(axes: Axes, chart: pl.DataFrame) -> None:
    drawn = axes.barh(
        range(chart.height), chart["value"], color=_KIND_COLOURS["ranker"], tick_label=chart["label"].str.slice(0, 30)
    )
    axes.bar_label(drawn, fmt="{:,.0f}", padding=3)
    axes.margins(x=0.12)
    axes.set_xlim(left=0)
    axes.invert_yaxis()


def render_report(evaluation: Evaluation, waiting: str | None = None) -> str:
    """`waiting` tells of posts that the evaluation has not seen."""
    results, curves = evaluation.results.filter(users="all"), evaluation.curves
    comparisons = {
        "NDCG@20": results.filter(metric="ndcg", k=20),
        "MAP@100": results.filter(metric="map", k=100),
    }
    classifiers = {
        "ROC": ("false_alarms", "recall", ("False positive rate", "True positive rate")),
        "Precision by threshold": ("threshold", "precision", (_THRESHOLD, "Precision")),
        "Recall by threshold": ("threshold", "recall", (_THRESHOLD, "Recall")),
    }
    return render(
        "evaluation.html",
        evaluation=evaluation,
        waiting=waiting,
        nothing_replayed=NOTHING_REPLAYED,
        shown=SHOWN,
        colours=_KIND_COLOURS,
        comparisons={title: comparison(rows) for title, rows in comparisons.items() if rows.height},
        classifiers={title: lines(curves, *axes) for title, axes in classifiers.items() if curves.height},
        weights={name: weights(rows) for (name,), rows in evaluation.weights.group_by("ranker", maintain_order=True)},
        profile={name: bars(rows) for (name,), rows in evaluation.profile.group_by("chart", maintain_order=True)},
    )
