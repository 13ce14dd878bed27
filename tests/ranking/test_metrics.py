import numpy as np
import polars as pl
import pytest
from sklearn import metrics as outside

from suggestry.ranking.evaluation.curves import curves
from suggestry.ranking.evaluation.metrics import per_user, resamples, with_interval


def listing(items, user=1):
    return pl.DataFrame({"user": user, "item": list(items)}).with_columns(rank=pl.int_range(1, pl.len() + 1))


def test_the_ideal_order_is_cut_at_k_too():
    heldout = pl.DataFrame({"user": 1, "item": list("abc"), "gain": [3, 5, 4]})
    assert per_user(listing("bca"), heldout, k=2)["ndcg"].item() == pytest.approx(1)


def test_a_user_with_no_list_counts():
    heldout = pl.DataFrame({"user": range(10), "item": "a"})
    assert per_user(listing("a"), heldout, k=5)["recall"].mean() == pytest.approx(0.1)


def test_an_item_counts_once():
    thrice = pl.DataFrame({"user": 1, "item": list("aaa")})
    assert per_user(listing("abc"), thrice, k=3)["precision"].item() == pytest.approx(1 / 3)
    assert per_user(listing("aaa"), thrice, k=3)["precision"].item() == pytest.approx(1 / 3)


@pytest.mark.parametrize("k", [1, 5, 30])
def test_the_metrics_agree_with_scikit_learn(k):
    random = np.random.default_rng(k)
    scores, gains = random.random((40, 30)), random.integers(1, 4, (40, 30)) * (random.random((40, 30)) < 0.2)
    gains[:, 0] = 1
    ranks, read = (-scores).argsort().argsort() + 1, gains > 0
    user, item = np.indices(scores.shape).reshape(2, -1)
    cells = pl.DataFrame({"user": user, "item": item, "rank": ranks.ravel(), "gain": gains.ravel()})
    ours = per_user(cells.drop("gain"), cells.filter(pl.col("gain") > 0).drop("rank"), k).mean()

    assert ours["ndcg"].item() == pytest.approx(outside.ndcg_score(gains, scores, k=k))
    assert ours["recall"].item() == pytest.approx(outside.recall_score(read, ranks <= k, average="samples"))
    assert ours["precision"].item() == pytest.approx(outside.precision_score(read, ranks <= k, average="samples"))
    # scikit-learn has no cut-off for average precision, so it gets the top k alone, and divides by the hits in that.
    tops = [(row[rank <= k], score[rank <= k], row.sum()) for row, score, rank in zip(read, scores, ranks, strict=True)]
    expected = [outside.average_precision_score(y, s) * y.sum() / min(n, k) if y.any() else 0 for y, s, n in tops]
    assert ours["map"].item() == pytest.approx(np.mean(expected))


def test_the_roc_curve_lies_on_scikit_learns():
    random = np.random.default_rng(0)
    read = random.random(500) < 0.2
    pool = pl.DataFrame({"user": 0, "item": range(500), "ranker": (random.random(500) + 0.3 * read).round(1)})
    false_alarms, recall, _ = outside.roc_curve(read, pool["ranker"], drop_intermediate=False)
    points = curves(pool, pool.filter(read).select("user", "item"))["false_alarms", "recall"].rows()
    assert len(points) > 5
    assert set(points) <= set(zip(false_alarms, recall, strict=True))


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(0).normal(size=2000)
    mean, low, high = with_interval(values, resamples(2000))
    assert low < mean < high
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(2000), rel=0.15)
