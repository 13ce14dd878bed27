"""Train the live ranker on replayed periods, and score the served lists on reads that it has not learnt from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suggestry.core.arrays import Scores
from suggestry.ranking.compiled import CompiledNetwork
from suggestry.ranking.evaluation.served import TOP, TRIALS
from suggestry.ranking.learning import fit_network
from suggestry.ranking.rankers import Network
from suggestry.recommend.activity.heat import HALF_LIFE_MINUTES
from suggestry.recommend.features import FEATURES, featured
from suggestry.recommend.replay.trials import Period, Trial, as_visitor, replay
from suggestry.recommend.request import Request
from suggestry.recommend.routes import RECOMMENDATIONS
from suggestry.recommend.sources.most_read import by_each_half_life
from suggestry.recommend.stages import make_page

FEWEST_LISTS, _ENOUGH_LISTS = 500, 8_000
_UNREAD_KEPT, _HIDDEN_UNITS = 48, 32
_AS_VISITOR = 0.25
"""The share of members' reads that are also learnt as a stranger's, since a site's log may have no strangers."""
_LEARNT_FIRST = 0.6
"""Of the latest period's trials, where earlier periods have too few to learn from."""


@dataclass(frozen=True)
class LiveTraining:
    ranker: Network | None
    """Trained on every period, or None if there is too little to learn from."""
    lists: int
    trials: pl.DataFrame
    """`TRIALS`. The ranker and the baseline's half-life that they score were chosen on earlier reads alone."""
    half_life_minutes: int


def train(periods: Sequence[Callable[[], Period]], *, learn: bool = True) -> LiveTraining:
    """Periods come latest first, and each is loaded only if it is needed."""
    examples, scored = _Examples(), list[tuple[str, int, int, int]]()
    for load in periods[1:]:
        if len(examples.lists) < _ENOUGH_LISTS:
            examples.add_all(load())
    half_life, readers = examples.best_half_life(), dict[str | None, int]()
    for period in (load() for load in periods[:1]):
        times = period.events.filter("is_trial")["timestamp"].dt.epoch("us") / 1e6
        start = times.quantile(0 if len(examples.lists) >= FEWEST_LISTS else _LEARNT_FIRST, "lower")
        for trial in replay(period):
            request = trial.request
            if start is not None and request.now >= start:
                if not scored:
                    ranker, half_life = examples.fit() if learn else None, examples.best_half_life()
                    request.live.ranker = CompiledNetwork(ranker) if ranker else None
                listed = [entry.id for entry in make_page(RECOMMENDATIONS, request).entries]
                wanted = request.live.catalogue.id_and_card(trial.wanted)[0]
                group = "members" if len(request.reader.seen) else "visitors"
                reader = readers.setdefault(request.query.user_id, len(readers))
                baseline = _baseline_places(trial)[half_life]
                place = listed.index(wanted) + 1 if wanted in listed else 0
                scored.append((group, reader, place, baseline))
            examples.add(trial)
    trials = pl.DataFrame(scored, TRIALS, orient="row")
    return LiveTraining(examples.fit() if learn else None, len(examples.lists), trials, HALF_LIFE_MINUTES[half_life])


def _baseline_places(trial: Trial) -> list[int]:
    """The wanted item's place in "most read" at each half-life, or 0 if it is not among the first ten."""
    pages = (each.items[:TOP].tolist() for each in by_each_half_life(trial.request))
    return [page.index(trial.wanted) + 1 if trial.wanted in page else 0 for page in pages]


class _Examples:
    """Each list has the features of the item that was read, and then of a sample of the other candidates."""

    def __init__(self) -> None:
        self.lists: list[Scores] = []
        self._baseline: list[list[int]] = []
        self._chance = np.random.default_rng(0)

    def add_all(self, period: Period) -> None:
        for trial in replay(period):
            self.add(trial)

    def add(self, trial: Trial) -> None:
        if len(self._baseline) < _ENOUGH_LISTS // 3:
            self._baseline.append(_baseline_places(trial))
        self._add(trial.request, trial.wanted)
        if len(trial.request.reader.seen) and self._chance.random() < _AS_VISITOR:
            self._add(as_visitor(trial.request, int(self._chance.integers(1, 4))), trial.wanted)

    def _add(self, request: Request, wanted: int) -> None:
        (pool,) = featured([request])
        if (is_read := pool.items == wanted).any() and len(is_read) > 1:
            rows = (self._chance.random(len(is_read)) - is_read).argsort()
            self.lists.append(pool.features.T[rows[: 1 + _UNREAD_KEPT]])

    def fit(self) -> Network | None:
        if len(self.lists) < FEWEST_LISTS:
            return None
        numbers = pl.Series(np.arange(len(self.lists)).repeat([len(each) for each in self.lists]))
        features = pl.DataFrame(np.concatenate(self.lists), list(FEATURES), orient="row")
        return fit_network(features, numbers.is_first_distinct(), numbers, _HIDDEN_UNITS)

    def best_half_life(self) -> int:
        """As a position in `HALF_LIFE_MINUTES`, by mean reciprocal rank."""
        if not self._baseline:
            return HALF_LIFE_MINUTES.index(720)
        places = np.array(self._baseline)
        return int(((places > 0) / np.maximum(places, 1)).sum(axis=0).argmax())
