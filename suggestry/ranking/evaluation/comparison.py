"""The offline metrics of every model and ranker, side by side."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from suggestry.core.matrices.rows import lengths
from suggestry.data.snapshot import Snapshot
from suggestry.ranking.evaluation.metrics import ACCURACY, HEADLINE, HEADLINE_K, per_user, resamples, with_interval

CUTOFFS = (10, 20, 100)
FINAL = "final list"
RESULTS = pl.Schema(
    {
        "name": pl.String,
        "kind": pl.String,
        "users": pl.String,
        "metric": pl.String,
        "k": pl.Int64,
        "value": pl.Float64,
        "low": pl.Float64,
        "high": pl.Float64,
    }
)


def compare(lists: Mapping[tuple[str, str], pl.DataFrame], labels: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """`RESULTS` for each (name, kind) of list, for `all`, `active` and `new` users.

    Coverage is the share of recommendable items that are in anyone's top k. It has no interval, since a resample has
    fewer different users. Novelty is the mean of -log2(the share of users who have read the item).
    """
    users = labels["user"].unique().sort().to_numpy()
    active = snapshot.has_history[users]
    groups = {"all": np.ones(len(users), bool), "active": active, "new": ~active}
    groups = {name: members for name, members in groups.items() if members.any()}
    draws = {name: resamples(int(members.sum())) for name, members in groups.items()}
    surprise = -np.log2((lengths(snapshot.readers) + 1) / (snapshot.has_history.sum() + 1))

    def results(rows: pl.DataFrame, k: int) -> Iterator[tuple[Any, ...]]:
        top = rows.filter(pl.col("rank") <= k, pl.col("user").is_in(pl.Series(users).implode()))
        owner, item = np.searchsorted(users, top["user"].to_numpy()), top["item"].to_numpy()
        listed, scores = np.bincount(owner, minlength=len(users)), per_user(top, labels, k)
        novelty = np.bincount(owner, surprise[item], len(users)) / np.maximum(listed, 1)
        for group, members in groups.items():
            for metric in ACCURACY:
                yield group, metric, k, *with_interval(scores[metric].to_numpy()[members], draws[group])
            if (served := members & (listed > 0)).any():  # Novelty is undefined for an empty list.
                sample = draws[group] if served.sum() == members.sum() else resamples(int(served.sum()))
                yield group, "novelty", k, *with_interval(novelty[served], sample)
            covered = np.count_nonzero(np.bincount(item[members[owner]]))
            yield group, "coverage", k, covered / snapshot.recommendable.sum(), None, None

    found = [(*key, *result) for key, rows in lists.items() for k in CUTOFFS for result in results(rows, k)]
    return pl.DataFrame(found, RESULTS, orient="row")


def headline(final: pl.DataFrame, baseline: pl.DataFrame, labels: pl.DataFrame) -> dict[str, Any]:
    """The figures that the checks use: each list's NDCG and their paired difference, with 95% intervals."""
    if labels.is_empty():
        return {"users": 0}
    ours, theirs = (per_user(lists, labels, HEADLINE_K)[HEADLINE].to_numpy() for lists in (final, baseline))
    draws = resamples(len(ours))
    scores = {"final": ours, "baseline": theirs, "lead": ours - theirs}
    return {"users": len(ours)} | {name: list(with_interval(values, draws)) for name, values in scores.items()}
