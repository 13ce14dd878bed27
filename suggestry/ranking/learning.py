"""Fit rankers to examples. Run these with one BLAS thread, or the result depends on how many there are."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Scores
from suggestry.core.matrices.blas import one_blas_thread
from suggestry.ranking.rankers import Network, Scaling

_LISTS_PER_STEP = 32
_LEARNING_RATE, _WARM_UP_STEPS, _LEAST_DECAY = 0.005, 20, 0.1
_MOST_LOGISTIC_ROWS = 200_000


def fit_logistic(features: pl.DataFrame, read: pl.Series) -> Network:
    from sklearn.linear_model import LogisticRegression  # Slow to import, and a plan has no need of it.

    every = 1 + features.height // _MOST_LOGISTIC_ROWS
    features, scaling = features.gather_every(every), Scaling.of(features)
    rows = np.concatenate([*scaling.apply_to_frame(features)], dtype=np.float64)
    # Weights of a tenth make the L2 penalty ten times as strong. Its own parameter has two names across versions.
    weights, model = np.full(len(rows), 0.1), LogisticRegression(solver="newton-cholesky")
    with one_blas_thread():  # Again, since the import may have loaded another BLAS.
        model.fit(rows, read.gather_every(every).to_numpy(), sample_weight=weights)
    return Network(scaling=scaling, linear=model.coef_[0].tolist())


def fit_network(
    features: pl.DataFrame,
    read: pl.Series,
    list_numbers: pl.Series,
    units: int = 64,
    prior: float = 0,
    epochs: int = 6,
    log_weights: Scores | None = None,
) -> Network:
    """One hidden layer, by AdamW on the softmax cross-entropy of each list: only the order within a list counts.

    The weight decay is `prior` / the number of lists, if that is more than the least. Fewer lists make fewer steps,
    so a fixed decay would restrain the weights least where the evidence is thinnest.

    If the rows were sampled unevenly, `log_weights` says how many candidates each stands for.
    """
    scaling, random = Scaling.of(features), np.random.default_rng(0)
    (x, step), y, width = _packed(features, scaling), read.to_numpy().astype(np.float32), len(scaling.names)
    sizes = list_numbers.rle().struct.field("len").to_numpy().astype(np.int64)
    offsets = np.zeros_like(y) if log_weights is None else log_weights
    rows_of_list = np.split(np.arange(len(y)), sizes.cumsum()[:-1])

    hidden = random.standard_normal((width, units), np.float32) / np.float32(width**0.5)
    weights = [hidden, *(np.zeros(size, np.float32) for size in (units, units, width))]
    steps_per_epoch = -(-len(sizes) // _LISTS_PER_STEP)
    batches = [
        lists for _ in range(epochs) for lists in np.array_split(random.permutation(len(sizes)), steps_per_epoch)
    ]
    optimiser = _AdamW(weights, len(batches), max(prior / len(sizes), _LEAST_DECAY))
    for lists in batches:
        rows = np.concatenate([rows_of_list[number] for number in lists])
        optimiser.step(_gradients(weights, x.take(rows, axis=0) * step, offsets[rows], y[rows], sizes[lists]))
    hidden, bias, output, linear = (each.tolist() for each in weights)
    return Network(scaling=scaling, hidden=hidden, bias=bias, output=output, linear=linear)


def _packed(features: pl.DataFrame, scaling: Scaling) -> tuple[NDArray[np.int16], Scores]:
    """The scaled features in 16 bits each, since they are much of a build's memory, and what one step of each is."""
    widest = np.abs(np.array([scaling.low, scaling.high]) - scaling.mean).max(axis=0) / scaling.spread
    step = (widest / 32_000).astype(np.float32)
    packed, start = np.empty((features.height, len(step)), np.int16), 0
    for rows in scaling.apply_to_frame(features):
        packed[start : start + len(rows)] = np.rint(rows / step)
        start += len(rows)
    return packed, step


def _gradients(
    weights: list[Scores], x: Scores, offsets: Scores, read: Scores, sizes: NDArray[np.int64]
) -> list[NDArray[Any]]:
    hidden, bias, output, linear = weights
    starts = sizes.cumsum() - sizes

    def per_list(reduce: np.ufunc, values: Scores) -> Scores:
        return reduce.reduceat(values, starts).repeat(sizes)

    units = np.maximum(x @ hidden + bias, 0)
    score = units @ output + x @ linear + offsets
    odds, hits = np.exp(score - per_list(np.maximum, score)), per_list(np.add, read)
    # A list with many hits counts for more than one with few, but not in proportion.
    slope = (odds / per_list(np.add, odds) * hits - read) / np.sqrt(hits) / len(sizes)
    active = (units > 0).astype(np.float32)
    return [(x * slope[:, None]).T @ active * output, slope @ active * output, slope @ units, slope @ x]


class _AdamW:
    """Updates weights in place, at a rate that rises briefly and then falls to zero."""

    def __init__(self, weights: list[Scores], steps: int, decay: float) -> None:
        self._weights, self._steps, self._decay, self._done = weights, steps, decay, 0
        self._means = [np.zeros_like(each) for each in weights]
        self._squares = [np.zeros_like(each) for each in weights]

    def step(self, gradients: list[Scores]) -> None:
        rate = _LEARNING_RATE * min(1, (self._done + 1) / _WARM_UP_STEPS) * (1 - self._done / self._steps)
        self._done += 1
        for weight, gradient, mean, square in zip(self._weights, gradients, self._means, self._squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            direction = mean / (1 - 0.9**self._done) / (np.sqrt(square / (1 - 0.99**self._done)) + 1e-6)
            weight -= rate * (direction + self._decay * weight)
