"""Choose the ranker. Each is judged by its final lists on held-out data, since a better classifier may rank worse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suggestry.ranking.evaluation.metrics import HEADLINE, HEADLINE_K, per_user
from suggestry.ranking.examples import Examples
from suggestry.ranking.learning import fit_logistic, fit_network
from suggestry.ranking.list_builder import ACTIVE, SEGMENTS, ListBuilder, segments_of
from suggestry.ranking.pool import FittedModels
from suggestry.ranking.rankers import Blend, Network, Ranker
from suggestry.ranking.rules import RuleSettings

NETWORK, BLEND, BASELINE = "network", "blend", "most read lately"
MIN_LISTS = 100
"""With fewer lists to learn from, no ranker is learnt."""
_PRIOR = 2_500
"""The strength of the network's weight decay, expressed as a number of training lists."""
_TRIAL_USERS = 5_000
_MIN_USERS = 20
"""With fewer held-out users, a difference between rankers is put down to chance."""

_Trainer = tuple[str, Callable[[], Ranker]]


def blend_of(weights: Mapping[str, float]) -> Blend:
    """The ranker that needs no training: the models' scores, each with its model's weight."""
    return Blend(weights={f"{model}.score/best": weight for model, weight in weights.items()})


def _trainers(examples: Sequence[Examples], sources: FittedModels, weights: dict[str, float]) -> Iterator[_Trainer]:
    """A way to train each ranker that the site's data and models allow.

    `weights` has each model's weight in the blend.
    """
    baseline, counter = sources.provider("baseline"), sources.provider("readers")
    likelihoods = sources.snapshot.catalogue["tags"].count() and sources.provider("likelihoods")
    tag_likelihood = f"{likelihoods}.tag_likelihood"
    yield BLEND, lambda: blend_of(weights)
    yield BASELINE, lambda: Blend(weights={f"{baseline}.score/best" if baseline else f"{counter}.readers": 1})
    if likelihoods:
        yield "tag likelihood", lambda: Blend(weights={tag_likelihood: 1})

    numbered = [each.lists.with_columns(cut=pl.repeat(cut, pl.len())) for cut, each in enumerate(examples)]
    lists = pl.concat(numbered, how="diagonal") if numbered else None
    if lists is None or lists.n_unique(["cut", "user"]) < MIN_LISTS or lists["read"].all():
        return
    features = lists.drop("cut", "user", "read")
    numbers = lists.select(pl.struct("cut", "user").rle_id()).to_series()
    yield NETWORK, lambda: fit_network(features, lists["read"], numbers, prior=_PRIOR)
    yield "logistic", lambda: fit_logistic(features, lists["read"])
    if likelihoods:
        matched = pl.concat([each.matched for each in examples], how="diagonal")
        seven, read, first = matched.drop("read"), matched["read"], {"requires": tag_likelihood}
        if read.n_unique() > 1 and seven.n_unique() > 1:
            yield "wordpress logistic", lambda: fit_logistic(seven, read).model_copy(update=first)


@dataclass(frozen=True)
class RankerSelection:
    chosen: dict[str, str]
    shipped: dict[str, Ranker]
    """`chosen` and `shipped` are keyed by segment of users."""
    tried: dict[str, Ranker]
    trials: dict[str, pl.DataFrame]
    """`tried` and `trials` are keyed by ranker. A trial is that ranker's lists for the users in `labels`."""
    final: pl.DataFrame
    pool: pl.DataFrame
    labels: pl.DataFrame


def select_rankers(
    training: Sequence[Examples],
    latest: Examples,
    sources: FittedModels,
    labels: pl.DataFrame,
    weights: dict[str, float],
    rules: RuleSettings,
) -> RankerSelection:
    """Train each ranker, compare them on the evaluation cut, and retrain the winners with that cut's examples too.

    `sources`, `labels` and `latest` all come from the evaluation cut.
    """
    users = labels["user"].unique().sort()
    users = users.sample(min(len(users), _TRIAL_USERS), seed=0).sort()
    labels, segments = labels.filter(pl.col("user").is_in(users.implode())), segments_of(sources.snapshot)

    tried = {name: fit() for name, fit in _trainers(training, sources, weights)}
    trials, pool = ListBuilder(sources.snapshot, rules).trial(sources, users.to_numpy(), tried)
    chosen = choose(trials, labels, segments)
    winners = {name: fit() for name, fit in _trainers([latest, *training], sources, weights) if name in chosen.values()}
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
    return RankerSelection(
        chosen, {segment: winners[name] for segment, name in chosen.items()}, tried, trials, final, pool, labels
    )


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
