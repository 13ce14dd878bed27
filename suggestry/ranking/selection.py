"""Choose the ranker. Each is judged by its final lists on held-out data, since a better classifier may rank worse."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices
from suggestry.ranking.evaluation.metrics import HEADLINE, HEADLINE_K, per_user
from suggestry.ranking.examples import Examples
from suggestry.ranking.idle_models import find_idle_models
from suggestry.ranking.learning import fit_logistic, fit_network
from suggestry.ranking.list_builder import ACTIVE, SEGMENTS, ListBuilder, segments_of
from suggestry.ranking.pool import FittedModels
from suggestry.ranking.rankers import Blend, Network, Ranker, rankers_frame
from suggestry.ranking.rules import RuleSettings

NETWORK, BLEND, BASELINE = "network", "blend", "most read lately"
_LOGISTIC, _WORDPRESS = "logistic", "wordpress logistic"
MIN_LISTS = 100
"""With fewer lists to learn from, no ranker is learnt."""
_PRIOR = 2_500
"""The strength of the network's weight decay, expressed as a number of training lists."""
_TRIAL_USERS = 5_000
_MIN_USERS = 20
"""With fewer held-out users, a difference between rankers is put down to chance."""


def blend_of(weights: Mapping[str, float]) -> Blend:
    """The ranker that needs no training: the models' scores, each with its model's weight."""
    return Blend(weights={f"{model}.score/best": weight for model, weight in weights.items()})


def learn_rankers(
    examples: Sequence[Examples], names: Collection[str] = (NETWORK, _LOGISTIC, _WORDPRESS)
) -> dict[str, Ranker]:
    """Those of the named rankers that the examples are enough to train."""
    numbered = [each.lists.with_columns(cut=pl.repeat(cut, pl.len())) for cut, each in enumerate(examples)]
    lists = pl.concat(numbered, how="diagonal") if numbered else None
    if lists is None or lists.n_unique(["cut", "user"]) < MIN_LISTS or lists["read"].all():
        return {}
    features, learnt = lists.drop("cut", "user", "read"), dict[str, Ranker]()
    if NETWORK in names:
        numbers = lists.select(pl.struct("cut", "user").rle_id()).to_series()
        learnt[NETWORK] = fit_network(features, lists["read"], numbers, prior=_PRIOR)
    if _LOGISTIC in names:
        learnt[_LOGISTIC] = fit_logistic(features, lists["read"])
    matched = pl.concat([each.matched for each in examples], how="diagonal")
    seven, read = matched.drop("read"), matched["read"]
    tag_likelihood = next((name for name in seven.columns if name.endswith(".tag_likelihood")), None)
    if _WORDPRESS in names and tag_likelihood and read.n_unique() > 1 and seven.n_unique() > 1:
        learnt[_WORDPRESS] = fit_logistic(seven, read).model_copy(update={"requires": tag_likelihood})
    return learnt


def _rivals(learnt: Mapping[str, Ranker], sources: FittedModels, weights: dict[str, float]) -> dict[str, Ranker]:
    """The fixed and the learnt rankers that suit the site's data and models."""
    baseline, counter = sources.provider("baseline"), sources.provider("readers")
    most_read = Blend(weights={f"{baseline}.score/best" if baseline else f"{counter}.readers": 1})
    fixed = {BLEND: blend_of(weights), BASELINE: most_read}
    if likelihoods := sources.snapshot.catalogue["tags"].count() and sources.provider("likelihoods"):
        return {**fixed, "tag likelihood": Blend(weights={f"{likelihoods}.tag_likelihood": 1}), **learnt}
    return {**fixed, **{name: ranker for name, ranker in learnt.items() if name != _WORDPRESS}}


@dataclass(frozen=True)
class RankerSelection:
    chosen: dict[str, str]
    """The name of the ranker for each segment of users."""
    retrained: dict[str, Ranker]
    tried: dict[str, Ranker]
    trials: dict[str, pl.DataFrame]
    """These three are keyed by ranker. A trial is that ranker's lists for the users in `labels`."""
    final: pl.DataFrame
    pool: pl.DataFrame
    labels: pl.DataFrame

    @property
    def idle_models(self) -> list[str]:
        return self.retrained[self.chosen[ACTIVE]].idle_models

    def frame(self, rankers: Mapping[str, Ranker]) -> pl.DataFrame:
        """Each `segment`, with the `name` of the ranker chosen for it and that `ranker`, of `tried` or `retrained`."""
        by_segment = rankers_frame({segment: rankers[name] for segment, name in self.chosen.items()}, "segment")
        return by_segment.insert_column(1, pl.Series("name", list(self.chosen.values())))


def select_rankers(
    learnt: Mapping[str, Ranker],
    load_examples: Callable[[], Sequence[Examples]],
    sources: FittedModels,
    labels: pl.DataFrame,
    weights: dict[str, float],
    rules: RuleSettings,
) -> RankerSelection:
    """Compare the rankers on the evaluation cut, and retrain the winners with that cut's examples too.

    `learnt` come from the training cuts, and `sources` and `labels` from the evaluation cut. `load_examples` gives
    those of every cut. It is called after the comparison, so that the examples and the models need not share memory.
    `weights` has each model's weight in the blend.
    """
    users = labels["user"].unique().sort()
    users = users.sample(min(len(users), _TRIAL_USERS), seed=0).sort()
    labels, segments = labels.filter(pl.col("user").is_in(users.implode())), segments_of(sources.snapshot)

    tried = _rivals(learnt, sources, weights)
    trials, pool, chosen, idle = sources.run(
        partial(_compare, ListBuilder(sources.snapshot, rules), users.to_numpy(), labels, tried)
    )
    winners = tried | learn_rankers(load_examples(), chosen.values())
    for rankers in (tried, winners):
        rankers[chosen[ACTIVE]] = rankers[chosen[ACTIVE]].model_copy(update={"idle_models": idle})
    # Each half of the users is scored with the rankers that the other half chose, so that the choice does not inflate
    # the reported figure.
    halves = [labels.filter(pl.col("user").is_in(users.gather_every(2, half).implode())) for half in (0, 1)]
    final = pl.concat(
        trials[name]
        .join(scored, "user", "semi", maintain_order="left")
        .filter(pl.lit(segments).gather("user") == segment)
        for scored, others in (halves, halves[::-1])
        for segment, name in choose(trials, others, segments).items()
    )
    return RankerSelection(chosen, winners, tried, trials, final, pool, labels)


class _Comparison(NamedTuple):
    trials: dict[str, pl.DataFrame]
    pool: pl.DataFrame
    chosen: dict[str, str]
    idle_models: list[str]
    """The idle models of the ranker that is chosen for active users. Its entry in `trials` omits their candidates."""


def _compare(
    builder: ListBuilder, users: Indices, labels: pl.DataFrame, rankers: Mapping[str, Ranker], sources: FittedModels
) -> _Comparison:
    trials, pool = builder.trial(sources, users, rankers)
    chosen = choose(trials, labels, segments_of(sources.snapshot))
    winner = chosen[ACTIVE]

    def lists_of(some: Indices, idle: list[str]) -> pl.DataFrame:
        return builder.trial(sources, some, {winner: rankers[winner]}, idle)[0][winner]

    if idle := find_idle_models(sources, users, lists_of):
        trials[winner] = lists_of(users, idle)
    return _Comparison(trials, pool, chosen, idle)


def feature_weights(rankers: Mapping[str, Ranker]) -> pl.DataFrame:
    """The logistic regressions' weights, each for one standard deviation of its feature."""
    linear = {name: each for name, each in rankers.items() if isinstance(each, Network) and not each.hidden}
    rows = [
        (name, *pair) for name, each in linear.items() for pair in zip(each.scaling.names, each.linear, strict=True)
    ]
    return pl.DataFrame(rows, {"ranker": pl.String, "feature": pl.String, "weight": pl.Float64}, orient="row")


def choose(trials: dict[str, pl.DataFrame], labels: pl.DataFrame, segments: pl.Series) -> dict[str, str]:
    """The ranker for each segment of users, from each ranker's lists for the held-out users.

    The favourite is the network for active users and the blend for others. The best rival replaces it when its lead
    is more than two standard errors, so that the choice does not flip from day to day on noise.
    """
    results = {name: per_user(lists, labels, HEADLINE_K) for name, lists in trials.items()}
    chosen = {}
    for segment in SEGMENTS:
        favourite = NETWORK if segment == ACTIVE and NETWORK in trials else BLEND
        members = segments.gather(results[favourite]["user"]) == segment
        leads = {
            name: (each[HEADLINE] - results[favourite][HEADLINE]).filter(members).to_numpy()
            for name, each in results.items()
        }
        clear = [
            name
            for name, lead in leads.items()
            if len(lead) >= _MIN_USERS and lead.mean() > 2 * lead.std() / np.sqrt(len(lead))
        ]
        chosen[segment] = max(clear, key=lambda name: leads[name].mean(), default=favourite)
    return chosen
