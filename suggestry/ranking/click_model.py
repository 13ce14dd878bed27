"""The click model: how the next-read ranker's scores are corrected by what was shown and clicked.

    log relevance = next_read * log(next-read relevance) + the sum of weight * feature

It is a conditional logit, fitted to which item of each list got the click. So whatever is alike throughout a list, such
as its reader's or its client's readiness to click, has no bearing. A position's pull is fitted beside the weights, for
each of the busiest clients, and is left out when the model serves.

The weights are drawn toward a prior that multiplies the next-read relevance by the item's click rate. That prior is the
whole model where there are no clicks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel

from suggestry.core.arrays import Floats, Scores
from suggestry.ranking.kernels import clipped_sums

CLICK_RATE = "click_rate"
"""The feature that is the logarithm of an item's clicks over its expected clicks."""

_NEXT_READ_DEVIATION, _RATE_DEVIATION, _POSITION_DEVIATION = 0.5, 0.2, 0.5
"""The prior's standard deviations."""
_MAIN_DEVIATION, _DEVIATION = 0.12, 0.02
"""The same for one standard deviation of a main feature, and of any other. The others need far more clicks to count."""
_MAIN = (
    "click_",
    "like_",
    "meaning",
    "same_section",
    "usual_section",
    "foreign",
    "age",
    "readers",
    "heat_12h",
    "uncertain_",
)
"""The beginnings of the main features' names: how near an item is to the page and the reader, its age and its reach."""
_LEAST_NEXT_READ = 0.2
"""Clicks say nothing of items that are never shown, so the next-read model must keep the worst of those down."""
_OUTLIERS, _MOST_CLIENTS = 0.01, 8


class ClickModel(BaseModel):
    next_read: float = 1
    weights: dict[str, float] = {CLICK_RATE: 1}
    ranges: dict[str, tuple[float, float]] = {}
    """The values that a feature had among the items that were shown. The model knows nothing of others."""

    def scorer(self, names: Sequence[str]) -> Callable[[Scores, Scores], Scores]:
        """A function from log next-read relevance, and a row for each of these features, to log relevance."""
        terms = np.array(
            [(self.weights.get(name, 0), *self.ranges.get(name, (-np.inf, np.inf))) for name in names], np.float32
        )
        return lambda next_read, rows: self.next_read * next_read + clipped_sums(rows, terms)

    def scores(self, next_read: Scores, features: pl.DataFrame) -> Scores:
        return self.scorer(features.columns)(next_read, _matrix(features).T.copy())


def fit_click_model(shown: pl.DataFrame, next_read: Scores, features: pl.DataFrame) -> tuple[ClickModel, Scores]:
    """The model, and the logarithm of the pull of each row's position.

    `shown` has a row for each item of each `list`, with its `position` and `client`, and whether it was `clicked`.
    """
    from scipy.optimize import minimize  # Slow to import, and a worker has no need of it.

    names, values, places = features.columns, _matrix(features), _position_terms(shown)
    is_rate = np.array(names) == CLICK_RATE
    low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    ranges = {name: (low.item(at), high.item(at)) for at, name in enumerate(names) if name != CLICK_RATE}
    values = np.where(is_rate, values, values.clip(low, high))
    standard = np.array([_MAIN_DEVIATION if name.startswith(_MAIN) else _DEVIATION for name in names])
    of_features = np.where(is_rate, _RATE_DEVIATION, standard / np.maximum(values.std(axis=0), 0.02))
    deviations = np.array([_NEXT_READ_DEVIATION, *of_features, *[_POSITION_DEVIATION] * places.shape[1]])
    prior = np.array([1, *is_rate, *[0] * places.shape[1]], np.float64)
    x, clicked = np.column_stack([next_read, values, places]).astype(np.float64), shown["clicked"].to_numpy()
    sizes = shown["list"].rle().struct.field("len").to_numpy().astype(np.int64)

    def per_list(reduce: np.ufunc, of_rows: NDArray[Any]) -> NDArray[Any]:
        return reduce.reduceat(of_rows, sizes.cumsum() - sizes).repeat(sizes)

    wanted = clicked / per_list(np.add, clicked.astype(np.float64))

    def loss(offsets: Floats) -> tuple[float, Floats]:
        """The negative log posterior and its gradient, for weights that are so many deviations from the prior."""
        scores = x @ (prior + deviations * offsets)
        scores -= per_list(np.maximum, scores)
        log_chances = scores - np.log(per_list(np.add, np.exp(scores)))
        gradient = deviations * ((np.exp(log_chances) - wanted) @ x) + offsets
        return float(offsets @ offsets / 2 - wanted @ log_chances), gradient

    bounds = [((_LEAST_NEXT_READ - 1) / _NEXT_READ_DEVIATION, None), *[(None, None)] * (len(prior) - 1)]
    fitted = prior + deviations * minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B", bounds=bounds).x
    (next_read_weight,), weights, of_places = np.split(fitted, [1, 1 + len(names)])
    model = ClickModel(
        next_read=next_read_weight, weights=dict(zip(names, weights.tolist(), strict=True)), ranges=ranges
    )
    return model, (places @ of_places).astype(np.float32)


def pairs_in_order(shown: pl.DataFrame, scores: Scores) -> float:
    """How often the clicked item has a higher score than another in its list. Chance gives a half.

    A click counts for more where its position has less `pull`, so that the order that was served has no advantage.
    """
    rows = shown.select("list", "clicked", "pull", score=pl.Series(scores))
    pairs = rows.filter("clicked").join(rows.remove("clicked"), "list", suffix="_other", maintain_order="left_right")
    is_right = ((pairs["score"] - pairs["score_other"]).sign() + 1) / 2
    return float(np.average(is_right, weights=np.exp(-pairs["pull"].to_numpy())))


def _matrix(features: pl.DataFrame) -> Scores:
    return features.cast(pl.Float32).to_numpy()


def _position_terms(shown: pl.DataFrame) -> Floats:
    """Whether a row is first, and the logarithm of its position: for all clients, and for each of the busiest."""
    depth, clients = np.log(shown["position"].to_numpy()), shown["client"].fill_null("")
    busiest = clients.value_counts().sort("count", "client", descending=True)["client"].head(_MOST_CLIENTS)
    return np.column_stack([depth == 0, depth, *(depth * (clients == each).to_numpy() for each in busiest)])
