"""The fitted models, and the rankers -> a list for each user who gets one."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import polars as pl

from suggestry.core.arrays import Indices
from suggestry.data.audience import gets_a_list, numbers_in
from suggestry.data.cuts import SERVE
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.sources import load_models
from suggestry.ranking.discounting import Discount, fit_discount
from suggestry.ranking.list_builder import ListBuilder
from suggestry.ranking.rankers import parse_rankers
from suggestry.ranking.rules import RuleSettings
from suggestry.storage.artifacts.nodes import RANKED, RANKER
from suggestry.storage.artifacts.results import Inputs, Output, PerUser, ShardWork


def rank(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    snapshot = load_snapshot(inputs, SERVE)
    discount, listed = fit_discount(snapshot.impressions, snapshot.pairs), int(gets_a_list(snapshot).sum())
    return Output(
        {},
        {"discount": asdict(discount), "users_without_a_list": snapshot.shape[0] - listed},
        per_user=PerUser(listed, partial(_shard_work, models=models, rules=rules)),
    )


def load_list_maker(
    inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings
) -> Callable[[Indices], pl.DataFrame]:
    """A function that makes any users' lists. `inputs` has this step's inputs and its own result."""
    sources, rankers = load_models(inputs, SERVE, models), parse_rankers(inputs.read(RANKER))
    builder = ListBuilder(sources.snapshot, rules, Discount(**inputs.results[RANKED].facts["discount"]))
    return partial(builder.lists, sources, rankers=rankers)


def _shard_work(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> ShardWork:
    lists_of = load_list_maker(inputs, models=models, rules=rules)
    users = numbers_in(gets_a_list(load_snapshot(inputs, SERVE)))
    return lambda places: {"lists.parquet": lists_of(users[places])}
