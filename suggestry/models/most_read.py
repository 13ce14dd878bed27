"""What is read most just now."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from suggestry.core.matrices.rows import lengths, row_maxima
from suggestry.core.section import Section
from suggestry.models.base import Features, Pairs
from suggestry.models.chart import Chart
from suggestry.models.product import keys_of
from suggestry.models.recency import bounded, chart_votes, days_old, faded_likes

_HALF_LIVES = (0.25, 3, 10, 30)
_BUSY_HALF_LIVES = (0.15, 0.6, 2.5)
_USUAL_DAYS = 28

Ages = NDArray[np.float64]


class MostReadSettings(Section):
    half_life_days: float = Field(1, gt=0)
    """The age at which a read counts half."""


class MostRead(Chart[MostReadSettings]):
    """The most read items of the last day or so: the baseline that the final list has to beat.

    score(i) = the sum over i's readers of 0.5 ^ (days since they read it / half_life_days).

    The ranker also gets this at other half-lives, and in *busy days*: a clock that advances by one for each usual
    day's worth of reading, so that a quiet weekend does not age Friday's news.
    """

    Settings = MostReadSettings
    proposals = 60
    weight = 0.3
    provides = ("baseline",)

    def prepare(self) -> None:
        snapshot = self.snapshot
        user, item = snapshot.liked["user"].to_numpy(), snapshot.liked["item"].to_numpy()
        first, last = (days_old(snapshot, snapshot.liked[name]) for name in ("first", "last"))
        oldest = np.nanmax(first)
        first, last = np.nan_to_num(first, nan=oldest), np.nan_to_num(last, nan=oldest)
        order = np.argsort(first)
        in_order, a_usual_day = first[order], max((first < _USUAL_DAYS).sum() / _USUAL_DAYS, 1)

        def busy(days: Ages) -> Ages:
            return np.searchsorted(in_order, days) / a_usual_day

        def readers(days: Ages, half_life: float) -> Ages:
            return np.bincount(item, bounded(user, 0.5 ** (days / half_life)), snapshot.shape[1]).astype(np.float64)

        lately, busy_first = chart_votes(snapshot, self.settings.half_life_days).sum(axis=0), np.empty_like(first)
        busy_first[order] = busy(in_order)  # Searching for sorted values is faster, since it stays in the CPU cache.
        self._scores = {"score": lately} | {f"{days}_days": readers(first, days) for days in _HALF_LIVES}
        self._scores |= {f"{days}_busy_days": readers(busy_first, days) for days in _BUSY_HALF_LIVES}
        self.index, self.keys = self.chart_of(lately), keys_of("most_read")

        published = np.nan_to_num(days_old(snapshot, snapshot.catalogue["appeared"]), nan=oldest)
        age, idle = np.where(lengths(snapshot.readers) > 0, 0, published), np.full(snapshot.shape[1], oldest)
        np.maximum.at(age, item, first)
        np.minimum.at(idle, item, last)
        self._items = {"age": _log(age), "busy_age": _log(busy(age)), "idle": _log(idle), "published": _log(published)}
        self._users = {
            "away": _log(oldest - row_maxima(snapshot.likes, oldest - last)),
            "recent_activity": _log(faded_likes(snapshot, 10).sum(axis=1)),
            "lateness": np.bincount(user, _log(age[item] - first), snapshot.shape[0])
            / np.maximum(lengths(snapshot.likes), 1),
        }

    def score(self, pairs: Pairs) -> Features:
        return {name: values[pairs.item] for name, values in self._scores.items()}

    def traits(self, pairs: Pairs) -> Features:
        of_items = {name: values[pairs.item] for name, values in self._items.items()}
        return of_items | {name: values[pairs.user] for name, values in self._users.items()}


def _log(amounts: Ages) -> Ages:
    return np.log(amounts + 0.05)
