"""The evaluation as one HTML page that needs nothing else."""

from suggestry.analytics import plots
from suggestry.analytics.evaluation import SHOWN, Evaluation
from suggestry.core.rendering import render

_THRESHOLD = "Threshold: the share of candidates that score below it"


def render_report(evaluation: Evaluation) -> str:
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
        shown=SHOWN,
        comparisons={title: plots.comparison(rows) for title, rows in comparisons.items() if rows.height},
        classifiers={title: plots.lines(curves, *axes) for title, axes in classifiers.items() if curves.height},
        weights={
            name: plots.weights(rows) for (name,), rows in evaluation.weights.group_by("ranker", maintain_order=True)
        },
        profile={name: plots.bars(rows) for (name,), rows in evaluation.profile.group_by("chart", maintain_order=True)},
    )
