"""A fitted network, laid out so that one list's candidates are scored in a few tens of microseconds."""

import numpy as np
from numba import njit

from suggestry.core.arrays import Scores
from suggestry.ranking.rankers import Network

_LEAST = np.float32(-80)
"""The lowest logarithm of a relevance, which keeps it above zero in 32 bits."""


class CompiledNetwork:
    """As `Network.relevance`, for a matrix with a row for each feature and a column for each candidate."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._layouts: dict[tuple[str, ...], tuple[Scores, Scores, Scores]] = {}
        self.highest = dict(zip(network.scaling.names, network.scaling.high, strict=True))
        """Each feature's greatest value in training. The network cannot tell greater ones from it."""

    def relevance(self, features: Scores, names: tuple[str, ...]) -> Scores:
        """Above zero, and 1 for the best. `names` are those of the rows."""
        layout = self._layouts.get(names) or self._layouts.setdefault(names, _laid_out(self._network, names))
        return _relevance(features, *layout)


def _laid_out(network: Network, names: tuple[str, ...]) -> tuple[Scores, Scores, Scores]:
    """With the scaling folded into the weights. A feature that is not among the names counts as average."""
    scaling = network.scaling
    scaled = np.column_stack([network.hidden, network.linear]) / np.array(scaling.spread)[:, None]
    known = [row for row, name in enumerate(scaling.names) if name in names]
    columns = [names.index(scaling.names[row]) for row in known]
    inputs = np.zeros((3, len(names)), np.float32)
    inputs[:, columns] = np.array([scaling.low, scaling.high, scaled[:, -1]])[:, known]
    weights = np.zeros((len(names), len(network.bias)), np.float32)
    weights[columns] = scaled[known, :-1]
    bias = np.array(network.bias) - np.array(scaling.mean)[known] @ scaled[known, :-1]
    return inputs, weights, np.array([bias, network.output], np.float32)


@njit(cache=True, fastmath=True)
def _relevance(features: Scores, inputs: Scores, weights: Scores, units: Scores) -> Scores:
    size, varying = features.shape[1], 0
    scores, bias = np.zeros(size, np.float32), np.empty(units.shape[1], np.float32)
    if not size:
        return scores
    for unit in range(len(bias)):
        bias[unit] = units[0, unit]
    clipped, kept = np.empty(features.shape, np.float32), np.empty(weights.shape, np.float32)
    for feature in range(len(features)):
        values, x = features[feature], clipped[varying]
        low, high, linear = inputs[0, feature], inputs[1, feature], inputs[2, feature]
        first, differing = min(max(values[0], low), high), 0
        for item in range(size):
            x[item] = min(max(values[item], low), high)
            scores[item] += x[item] * linear
            differing += x[item] != first
        for unit in range(len(bias)):  # A third of the features are the same for all, and join the bias.
            kept[varying, unit] = weights[feature, unit]
            bias[unit] += weights[feature, unit] * (np.float32(0) if differing else first)
        varying += differing > 0
    hidden = np.dot(kept[:varying].T, clipped[:varying])
    for unit in range(len(bias)):
        sums, offset, output = hidden[unit], bias[unit], units[1, unit]
        for item in range(size):
            scores[item] += max(sums[item] + offset, np.float32(0)) * output
    best = scores[0]
    for item in range(size):
        best = max(best, scores[item])
    for item in range(size):
        scores[item] = np.exp(max(scores[item] - best, _LEAST))
    return scores
