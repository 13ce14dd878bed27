"""What the next-read model learns from: the candidates just before a read, and which of them was then read."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Mask, Scores
from suggestry.data.kinds import INTEREST, IS_IMPRESSION
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import OVER_QUOTA
from suggestry.ranking.evaluation.served import TOP
from suggestry.recommend.activity.heat import HALF_LIFE_MINUTES
from suggestry.recommend.features import FEATURES, RATES, featured
from suggestry.recommend.query import Query
from suggestry.recommend.replay.trials import Period, replay
from suggestry.recommend.request import Request
from suggestry.recommend.sources.most_read import by_half_life

READ_FEATURES = [name for name in FEATURES if name not in RATES]
READ_EXAMPLES = pl.Schema(
    {"list": pl.Int32, "moment": pl.Float64, **dict.fromkeys(["log_weight", *READ_FEATURES], pl.Float16)}
)
"""The first row of each list is the item that was read, and the others are a sample of the other candidates.

`log_weight` is the logarithm of the number of candidates that a row stands for.
"""
BASELINE_PLACES = pl.Schema({"moment": pl.Float64, **dict.fromkeys(map(str, HALF_LIFE_MINUTES), pl.Int32)})
"""For some reads, `baseline_places`."""

_MOST_OPENINGS, _FEWEST_OPENINGS = 0.2, 50
"""The trials that may be someone's very first read, as a share of the others and at least."""
_HOTTEST, _SAMPLED, _BASELINE_TRIALS = 16, 20, 1_000
_AS_VISITOR = 0.25
"""The share of members' reads that are also learnt as a stranger's, since a site's log may have no strangers."""
_ROWS = [FEATURES.index(name) for name in READ_FEATURES]
_HEAT = FEATURES.index("heat_50_turns")


def with_read_trials(events: pl.DataFrame, before: Snapshot, most: int) -> pl.DataFrame:
    """A period's events but its impressions, with a trial before about `most` first reads, spread evenly.

    A read that one of our lists caused is no trial, or the model would learn to predict itself.
    """
    events = events.remove(IS_IMPRESSION)
    known = before.numbers_of(events).join(before.pairs, ["user", "item"], "left", maintain_order="left")
    is_read = pl.col("event").is_in(INTEREST) & ~OVER_QUOTA
    has_history = pl.Series(before.has_history[known["user"].fill_null(0).to_numpy()])
    is_first = is_read & known["liked"].is_null() & (is_read.cum_sum().over("user_id", "item_id") == 1)
    is_opening = ~has_history & (is_read.cum_sum().over("user_id") == 1)
    is_trial = np.zeros(events.height, np.bool_)
    for wanted in (~is_opening, is_opening):
        rows = events.select(pl.arg_where(is_first & wanted & pl.col("trace_token").is_null())).to_series().to_numpy()
        is_trial[rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(np.intp)]] = True
        most = max(int(_MOST_OPENINGS * is_trial.sum()), _FEWEST_OPENINGS)
    return events.with_columns(trial=pl.when(pl.Series(is_trial)).then(pl.int_range(pl.len())))


def reachable_reads(period: Period) -> Iterator[tuple[Request, int]]:
    """Each trial's request and the item that was then read, if a list could have had it."""
    for _, request, event in replay(period):
        if (read := request.live.catalogue.works_of([event.item_id or ""])) and request.eligible[read[0]]:
            yield request, read[0]


def gather_reads(period: Period) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A period's `READ_EXAMPLES` and `BASELINE_PLACES`."""
    chance, lists, moments, places = np.random.default_rng(0), [], [], []
    every = 1 + period.events["trial"].count() // _BASELINE_TRIALS
    for number, (request, read) in enumerate(reachable_reads(period)):
        if not number % every:
            places.append((request.now, *baseline_places(request, read, HALF_LIFE_MINUTES)))
        requests = [request] if request.is_live else []
        if requests and len(request.reader.seen) and chance.random() < _AS_VISITOR:
            requests.append(_as_visitor(request, int(chance.integers(1, 4))))
        for pool in featured(requests):
            if (is_read := pool.items == read).any() and len(is_read) > 1:
                lists.append(_sampled(pool.features, is_read, chance))
                moments.append(request.now)
    sizes = [len(each) for each in lists]
    features = np.concatenate([np.zeros((0, 1 + len(_ROWS)), np.float16), *lists])
    columns = [np.arange(len(lists)).repeat(sizes), np.repeat(moments, sizes), *features.T]
    return pl.DataFrame(columns, READ_EXAMPLES, orient="col"), pl.DataFrame(places, BASELINE_PLACES, orient="row")


def _sampled(features: Scores, is_read: Mask, chance: np.random.Generator) -> NDArray[np.float16]:
    """The rows of one list. The hottest candidates are the hardest to tell from the one read, so all are kept."""
    is_hot = (-features[_HEAT]).argsort(kind="stable").argsort() < _HOTTEST
    kept = (chance.random(len(is_read)) - is_hot - 2 * is_read).argsort()[: _HOTTEST + _SAMPLED]
    weights = np.where(is_hot[kept], 1, max((~is_hot).sum() / _SAMPLED, 1))
    return np.column_stack([np.log(weights), features.T[kept][:, _ROWS]]).astype(np.float16)


def baseline_places(request: Request, read: int, half_lives: Sequence[int]) -> list[int]:
    """An item's place in "most read" at each half-life, or 0 if it is not among the first ten."""
    pages = (each.items[:TOP].tolist() for each in by_half_life(request, half_lives))
    return [page.index(read) + 1 if read in page else 0 for page in pages]


def _as_visitor(request: Request, views: int) -> Request:
    """The request as it would be if only the reader's last few items were known."""
    item_ids = [request.live.catalogue.id_and_card(item)[0] for item in request.history[:views][::-1].tolist()]
    visit = Request(request.live, Query(item_ids=item_ids), request.now)
    visit.eligible[:] = request.eligible  # What they have read before says nothing of what a stranger would pass over.
    visit.user_number = request.user_number
    return visit
