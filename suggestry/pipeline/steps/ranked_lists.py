"""Every model's candidates, and the rankers -> one list per user."""

from dataclasses import asdict
from functools import partial

from suggestry.artifacts.nodes import RANKER
from suggestry.artifacts.results import Inputs, Output, PerUser, ShardWork
from suggestry.data.cuts import SERVE
from suggestry.models.base import ChosenModel
from suggestry.pipeline.loading import load_snapshot
from suggestry.pipeline.sources import load_models, with_candidates
from suggestry.ranking.discounting import Discount, fit_discount
from suggestry.ranking.list_builder import ListBuilder
from suggestry.ranking.rankers import parse_rankers
from suggestry.ranking.rules import RuleSettings


def rank(inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings) -> Output:
    snapshot = load_snapshot(inputs, SERVE)
    discount = fit_discount(snapshot.impressions, snapshot.pairs)
    load = partial(_shard_work, models=models, rules=rules, discount=discount)
    return Output({}, {"discount": asdict(discount)}, per_user=PerUser(snapshot.shape[0], load))


def _shard_work(
    inputs: Inputs, *, models: dict[str, ChosenModel], rules: RuleSettings, discount: Discount
) -> ShardWork:
    sources, rankers = load_models(inputs, SERVE, models), parse_rankers(inputs.read(RANKER))
    builder = ListBuilder(sources.snapshot, rules, discount)
    return lambda users: {
        "lists.parquet": builder.lists(with_candidates(sources, inputs, SERVE, users), users, rankers)
    }
