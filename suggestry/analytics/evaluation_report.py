"""The evaluation report: one HTML page, with its plots as SVG."""

import polars as pl
from markupsafe import Markup

from suggestry.analytics.evaluation import NOTHING_REPLAYED, SHOWN, Evaluation
from suggestry.analytics.plots import Bar, bar_plot, line_plot
from suggestry.core.rendering import render

_COLOURS = {"final": 1, "baseline": 2, "ranker": 3, "model": 5}
_MOST_WEIGHTS = 15
_COMPARISONS = {"NDCG@20": ("ndcg", 20), "MAP@100": ("map", 100)}
_CURVES = {
    "ROC": ("false_alarms", "recall"),
    "Precision by threshold": ("threshold", "precision"),
    "Recall by threshold": ("threshold", "recall"),
}


def render_report(evaluation: Evaluation, waiting: str | None = None) -> str:
    """`waiting` is a warning about posts that the evaluation has not seen."""
    results, curves = evaluation.results.filter(users="all"), evaluation.curves
    compared = {title: results.filter(metric=metric, k=k) for title, (metric, k) in _COMPARISONS.items()}
    return render(
        "evaluation.html",
        evaluation=evaluation,
        waiting=waiting,
        nothing_replayed=NOTHING_REPLAYED,
        shown=SHOWN,
        colours=_COLOURS,
        comparisons={title: _comparison(rows) for title, rows in compared.items() if rows.height},
        classifiers={title: _curves(title, curves, *axes) for title, axes in _CURVES.items() if curves.height},
        weights={name: _weights(rows) for (name,), rows in evaluation.weights.group_by("ranker", maintain_order=True)},
        profile={name: _profile(rows) for (name,), rows in evaluation.profile.group_by("chart", maintain_order=True)},
    )


def _comparison(results: pl.DataFrame) -> Markup:
    rows = results.sort("value", descending=True).select("name", "value", "kind", "low", "high").iter_rows()
    bars = [Bar(name, value, _COLOURS[kind], (low, high)) for name, value, kind, low, high in rows]
    return bar_plot(bars, "{:.3f}".format)


def _curves(title: str, curves: pl.DataFrame, x: str, y: str) -> Markup:
    origin = [(0, 0)] if x == "false_alarms" else []
    lines = [[*origin, *points.select(x, y).iter_rows()] for points in curves.partition_by("ranker")]
    return line_plot(title, lines, {0: "0", 0.5: "0.5", 1: "1"})


def _weights(weights: pl.DataFrame) -> Markup:
    largest = weights.sort(pl.col("weight").abs(), descending=True).head(_MOST_WEIGHTS).select("feature", "weight")
    bars = [Bar(feature, weight, 1 if weight > 0 else 2) for feature, weight in largest.iter_rows()]
    return bar_plot(bars, "{:+.2f}".format)


def _profile(chart: pl.DataFrame) -> Markup:
    return bar_plot([Bar(*row) for row in chart.select("label", "value").iter_rows()], "{:,.0f}".format)
