"""Fit the live ranker's two models to replayed examples, and score them on later ones."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from suggestry.bundle.settings import OnlineSettings
from suggestry.core.arrays import Scores
from suggestry.ranking.click_model import ClickModel, fit_click_model, pairs_in_order
from suggestry.ranking.evaluation.served import TRIALS
from suggestry.ranking.learning import fit_network
from suggestry.ranking.rankers import Network
from suggestry.recommend.activity.heat import HALF_LIFE_MINUTES
from suggestry.recommend.features import FEATURES
from suggestry.recommend.replay.read_examples import READ_FEATURES, baseline_places, reachable_reads
from suggestry.recommend.replay.trials import Period
from suggestry.recommend.routes import RECOMMENDATIONS
from suggestry.recommend.stages import make_page

FEWEST_LISTS, ENOUGH_LISTS = 500, 30_000
_HIDDEN_UNITS, _EPOCHS = 48, 10
_FEWEST_CLICKED_LISTS, _HELD_OUT = 100, 0.25


def latest_lists(periods: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The examples of the first periods that have enough, which come latest first, with their lists numbered anew."""
    taken, count = list[pl.DataFrame](), 0
    for examples in periods:
        taken.insert(0, examples.with_columns(period=len(taken)))
        if (count := count + examples["list"].n_unique()) >= ENOUGH_LISTS:
            break
    return pl.concat(taken).with_columns(list=pl.struct("period", "list").rle_id()).drop("period")


def fit_next_read(examples: pl.DataFrame) -> Network | None:
    """None if there is too little to learn from."""
    if (numbers := examples["list"]).n_unique() < FEWEST_LISTS:
        return None
    features, log_weights = examples.select(READ_FEATURES), examples["log_weight"].cast(pl.Float32).to_numpy()
    return fit_network(
        features, numbers.is_first_distinct(), numbers, _HIDDEN_UNITS, epochs=_EPOCHS, log_weights=log_weights
    )


def best_half_life(places: pl.DataFrame) -> int:
    """In minutes, the half-life at which "most read" has the highest mean reciprocal rank."""
    if places.is_empty():
        return int(OnlineSettings.model_fields["most_read_minutes"].default)
    ranks = places.drop("moment").to_numpy()
    return HALF_LIFE_MINUTES[((ranks > 0) / np.maximum(ranks, 1)).sum(axis=0).argmax()]


def served_trials(period: Period, since: float) -> pl.DataFrame:
    """`TRIALS`: where the period's release and its baseline would have put each read after some moment."""
    scored, readers = [], dict[str | None, int]()
    half_life = period.release.settings.most_read_minutes
    for request, read in reachable_reads(period):
        if request.now >= since:
            listed = [entry.id for entry in make_page(RECOMMENDATIONS, request).entries]
            item_id = request.live.catalogue.id_and_card(read)[0]
            group = "members" if len(request.reader.seen) else "visitors"
            reader = readers.setdefault(request.query.user_id, len(readers))
            place = listed.index(item_id) + 1 if item_id in listed else 0
            scored.append((group, reader, place, *baseline_places(request, read, [half_life])))
    return pl.DataFrame(scored, TRIALS, orient="row")


def fit_clicks(examples: pl.DataFrame, ranker: Network | None) -> tuple[ClickModel, pl.DataFrame]:
    """The click model, and the latest examples with the `pull` of their positions and a held-out `score`.

    That score is by a model which has learnt from the earlier examples alone.
    """
    if (lists := examples["list"].n_unique()) < _FEWEST_CLICKED_LISTS:
        return ClickModel(), examples.clear().with_columns(pull=0.0, score=0.0)

    def fit(rows: pl.DataFrame) -> tuple[ClickModel, Scores]:
        return fit_click_model(rows, _next_read(rows, ranker), rows.select(FEATURES))

    is_latest, (model, pulls) = pl.col("list") >= (1 - _HELD_OUT) * lists, fit(examples)
    latest = examples.with_columns(pull=pulls).filter(is_latest)
    earlier, _ = fit(examples.remove(is_latest))
    return model, latest.with_columns(score=earlier.scores(_next_read(latest, ranker), latest.select(FEATURES)))


def clicks_in_order(latest: pl.DataFrame, settings: OnlineSettings | None = None) -> float:
    """`pairs_in_order` for the latest examples: by their held-out scores, or else by another release's models."""
    if not settings:
        return pairs_in_order(latest, latest["score"].to_numpy())
    features = latest.select(pl.selectors.by_name(FEATURES, require_all=False))
    return pairs_in_order(latest, settings.click_model.scores(_next_read(latest, settings.ranker), features))


def _next_read(examples: pl.DataFrame, ranker: Network | None) -> Scores:
    if not ranker:
        return examples["fixed"].to_numpy()
    names = [name for name in ranker.scaling.names if name in examples.columns]
    return np.log(ranker.relevance({name: examples[name].cast(pl.Float32).to_numpy() for name in names}, len(examples)))
