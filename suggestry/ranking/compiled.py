"""A fitted network, laid out so that one list's candidates are scored in a few tens of microseconds."""

import numpy as np
from numba import njit

from suggestry.core.arrays import Scores
from suggestry.ranking.rankers import Network


class CompiledNetwork:
    """As `Network.relevance`, for a matrix with a row for each candidate."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._layouts: dict[tuple[str, ...], tuple[Scores, Scores, Scores]] = {}
        self.highest = dict(zip(network.scaling.names, network.scaling.high, strict=True))
        """Each feature's greatest value in training. The network cannot tell greater ones from it."""

    def relevance(self, features: Scores, names: tuple[str, ...]) -> Scores:
        """Above zero, and 1 for the best. `names` are those of the columns."""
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
    weights = np.zeros((len(names) + -len(names) % 4, len(network.bias)), np.float32)
    weights[columns] = scaled[known, :-1]
    bias = np.array(network.bias) - np.array(scaling.mean)[known] @ scaled[known, :-1]
    return inputs, weights, np.array([bias, network.output], np.float32)


@njit(cache=True, fastmath=True)
def _relevance(features: Scores, inputs: Scores, weights: Scores, units: Scores) -> Scores:
    scores = np.zeros(len(features), np.float32)
    x, hidden = np.zeros(len(weights), np.float32), np.empty(units.shape[1], np.float32)
    for row in range(len(features)):
        score = np.float32(0)
        for column in range(features.shape[1]):
            x[column] = min(max(features[row, column], inputs[0, column]), inputs[1, column])
            score += x[column] * inputs[2, column]
        for unit in range(len(hidden)):
            hidden[unit] = units[0, unit]
        for block in range(len(x) // 4):  # Four features to a pass, which saves loading and storing the units.
            at = 4 * block
            a, b, c, d = x[at], x[at + 1], x[at + 2], x[at + 3]
            for unit in range(len(hidden)):
                hidden[unit] += (
                    a * weights[at, unit]
                    + b * weights[at + 1, unit]
                    + c * weights[at + 2, unit]
                    + d * weights[at + 3, unit]
                )
        for unit in range(len(hidden)):
            score += max(hidden[unit], np.float32(0)) * units[1, unit]
        scores[row] = score
    best = scores.max() if len(scores) else np.float32(0)
    return np.exp(np.maximum(scores - best, np.float32(-80)))
