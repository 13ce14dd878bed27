"""From a pool of candidates to lists: rank, discount, apply the rules, and say why."""

from collections.abc import Collection, Mapping
from itertools import islice
from threading import BoundedSemaphore

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.rows import from_cells, in_blocks, places, row_maxima, values_at
from suggestry.data.audience import is_described
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import DEPTH, Pairs
from suggestry.ranking.caps import Tally, site_caps
from suggestry.ranking.discounting import Discount, fit_discount
from suggestry.ranking.facts import ItemFacts, item_facts
from suggestry.ranking.pool import FeatureColumns, FittedModels
from suggestry.ranking.rankers import Network, Ranker
from suggestry.ranking.rules import RuleSettings

RANKED = pl.Schema(
    {
        "user": pl.Int32,
        "item": pl.Int32,
        "rank": pl.Int32,
        "score": pl.Float32,
        "source": pl.String,
        "reason": pl.String,
        "evidence": pl.String,
    }
)
_UNREAD_EVERY = 10
_PAIRS_AT_A_TIME = 16_384
_PROCESSORS = BoundedSemaphore(pl.thread_pool_size())
"""A block's features are large, so no more blocks are begun than there are processors, however many shards are."""
ACTIVE, DESCRIBED, UNKNOWN = SEGMENTS = ("active", "new, with a profile", "new")


def segments_of(snapshot: Snapshot) -> pl.Series:
    """The segment of each user. Each segment may be served by a different ranker."""
    described = pl.Series(is_described(snapshot))
    segment = pl.when(pl.Series(snapshot.has_history)).then(pl.lit(ACTIVE)).when(described).then(pl.lit(DESCRIBED))
    return snapshot.profiles.select(segment=segment.otherwise(pl.lit(UNKNOWN))).to_series()


class ListBuilder:
    """Turns the pools of a snapshot's users into ranked lists."""

    def __init__(self, snapshot: Snapshot, rules: RuleSettings, discount: Discount | None = None) -> None:
        """By default, the discount is fitted to the snapshot."""
        self._snapshot, self._segments = snapshot, segments_of(snapshot)
        self._capped_groups = site_caps(rules, ItemFacts(item_facts(snapshot.catalogue)))
        discount = discount or fit_discount(snapshot.impressions, snapshot.pairs)
        shown = snapshot.impressions.group_by("user", "item").agg(times=pl.len(), last=pl.max("timestamp"))
        factors = discount.factor(shown["times"].to_numpy(), snapshot.days_ago(shown["last"]))
        self._loss = from_cells(shown["user"], shown["item"], snapshot.shape, 1 - factors)

    def lists(self, sources: FittedModels, users: Indices, rankers: Mapping[str, Ranker]) -> pl.DataFrame:
        """`RANKED` rows for these users, each by the ranker of their segment."""
        return pl.concat(in_blocks(lambda block: self.block_of_lists(sources, block, rankers), users))

    def block_of_lists(self, sources: FittedModels, users: Indices, rankers: Mapping[str, Ranker]) -> pl.DataFrame:
        with _PROCESSORS:
            proposals = sources.proposals(users, rankers[ACTIVE].idle_models)
            pairs = sources.pool(users, proposals)
            lists = self._finish(pairs, self._relevance_by_segment(sources, pairs, rankers))
            return sources.explained(lists, proposals).select(RANKED.names())

    def trial(
        self, sources: FittedModels, users: Indices, rankers: Mapping[str, Ranker], idle: Collection[str] = ()
    ) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
        """Each ranker's lists for all of these users, and the pool with each ranker's relevance for every pair."""

        def block(users: Indices) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
            pairs = sources.pool(users, sources.proposals(users, idle))
            columns = sources.features(pairs)
            everyone = np.ones(pairs.cells.nnz, np.bool_)
            relevances = {name: _relevance(ranker, columns, everyone) for name, ranker in rankers.items()}
            pool = pl.DataFrame({"user": pairs.user, "item": pairs.item, **relevances})
            return {name: self._finish(pairs, relevance) for name, relevance in relevances.items()}, pool

        blocks = in_blocks(block, users)
        lists = {name: pl.concat(each[name] for each, _ in blocks) for name in rankers}
        return lists, pl.concat(pool for _, pool in blocks)

    def _relevance_by_segment(self, sources: FittedModels, pairs: Pairs, rankers: Mapping[str, Ranker]) -> Scores:
        columns, relevance = sources.features(pairs), np.zeros(pairs.cells.nnz, np.float32)
        readers = f"{sources.provider('readers')}.readers"
        for segment, ranker in rankers.items():
            members = (self._segments.gather(pairs.users) == segment).to_numpy()[pairs.row]
            relevance[members] = _relevance(ranker, columns, members)
            if isinstance(ranker, Network) and readers in columns and not ranker.has_seen_zero(readers):
                relevance[members] = _ration(relevance[members], pairs.user[members], columns[readers][members] == 0)
        return relevance

    def _finish(self, pairs: Pairs, relevance: Scores) -> pl.DataFrame:
        snapshot = self._snapshot
        relevance = relevance * np.maximum(1 - values_at(self._loss, pairs.user, pairs.item), 1e-6)
        relevance /= row_maxima(pairs.cells, relevance)[pairs.row]
        seen_or_own = values_at(snapshot.excluded, pairs.user, pairs.item) > 0
        allowed = np.flatnonzero(snapshot.recommendable[pairs.item] & ~seen_or_own)
        # Positive floats order as their bits do, and one sort of integers is much quicker than `lexsort`.
        keys = pairs.row[allowed].astype(np.int64) << 32 | ~relevance[allowed].view(np.uint32)
        best_first = allowed[np.argsort(keys, kind="stable")]
        user, item = pairs.user[best_first], pairs.item[best_first]
        rank = places(user) + 1
        # Scores stay with their places when a cap moves items, so that they still fall down the list.
        if self._capped_groups:
            for items in np.split(item, np.flatnonzero(rank == 1)):
                capped = Tally(self._capped_groups).excess_last(zip(items.tolist()))
                items[:DEPTH] = [each for (each,) in islice(capped, DEPTH)]
        rows = {"user": user, "item": item, "rank": rank, "score": relevance[best_first]}
        return pl.DataFrame(rows).filter(pl.col("rank") <= DEPTH)


def _relevance(ranker: Ranker, columns: FeatureColumns, members: NDArray[np.bool_]) -> Scores:
    """A stretch at a time, since a ranker copies its features. Where most are members, it is quicker to score all."""
    chosen = np.flatnonzero(members)
    has_most = len(chosen) > 0.75 * len(members)
    size, found = len(members) if has_most else len(chosen), [np.zeros(0, np.float32)]
    for start in range(0, size, _PAIRS_AT_A_TIME):
        stop = min(start + _PAIRS_AT_A_TIME, size)
        some = slice(start, stop) if has_most else chosen[start:stop]
        found.append(ranker.relevance({name: values[some] for name, values in columns.items()}, stop - start))
    return np.concatenate(found)[chosen if has_most else slice(None)]


def _ration(relevance: Scores, user: Indices, unread: NDArray[np.bool_]) -> Scores:
    """Lower the relevance of items that nobody has read, until they take one place in ten at most.

    Without publication dates, no cut by time can know which unread items existed. The ranker has then never met one,
    and would take each for the newest story.
    """
    if not unread.any():
        return relevance
    rows = pl.DataFrame({"user": user, "unread": unread, "relevance": relevance})
    rows = rows.with_columns(place=pl.col("relevance").rank("ordinal", descending=True).over("user", "unread"))
    step = _UNREAD_EVERY - 1
    # The n-th unread item goes just below the 9n-th read one or, if there is none, below them all.
    ceilings = rows.filter(~pl.col("unread"), pl.col("place") % step == 0).select(
        "user", pl.col("place") // step, ceiling="relevance"
    )
    lowest = pl.col("relevance").filter(~pl.col("unread")).min().over("user") / pl.col("place")
    lowered = pl.min_horizontal("relevance", pl.coalesce("ceiling", lowest) * 0.9999)
    joined = rows.join(ceilings, ["user", "place"], "left", maintain_order="left")
    return joined.select(pl.when("unread").then(lowered).otherwise("relevance").cast(pl.Float32)).to_series().to_numpy()
