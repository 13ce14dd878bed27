"""The pool: every model's candidates for a block of users, with every model's features for each."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Scores
from suggestry.core.matrices.rows import from_cells, lengths, places, row_maxima
from suggestry.data.snapshot import Snapshot
from suggestry.models.base import CANDIDATES, DEPTH, Capability, Model, Pairs

T = TypeVar("T")

FeatureColumns = dict[str, Scores]
"""Features by `<model>.<name>`, each with a value for every pair."""

_PROPOSALS = pl.Schema({**CANDIDATES, "source": pl.UInt16(), "place": pl.Int32()})


@dataclass(frozen=True)
class FittedModels:
    """One cut's fitted models, without any that were skipped, and their candidates."""

    snapshot: Snapshot
    models: Mapping[str, Model[Any]]
    candidates: Mapping[str, pl.DataFrame] | None = None
    """Each model's stored candidates, or None to ask the models block by block.

    Only explanations need more columns than `user` and `item`.
    """

    def provider(self, capability: Capability) -> str | None:
        """The name of the first model that provides this."""
        return next((name for name, model in self.models.items() if capability in model.provides), None)

    def run(self, work: Callable[["FittedModels"], T]) -> T:
        """Call `work` with the models. A subclass may load them only for the length of the call."""
        return work(self)

    def proposals(self, users: Indices, idle: Collection[str] = ()) -> pl.DataFrame:
        """Each model's top candidates for a sorted block of users, or all of them where a user's pool would be short.

        The `idle` models propose only for users who have read nothing, and for short pools. Each row has its `source`,
        which is a position in `models`, and its `place` in that model's list.
        """
        depths = [min(model.proposals, DEPTH) for model in self.models.values()]
        newcomers = users[~self.snapshot.has_history[users]]
        asked = [newcomers if name in idle else users for name in self.models]
        tops = [self._proposed(source, asked[source], range(depth)) for source, depth in enumerate(depths)]
        short = users[lengths(self.pool(users, pl.concat([_PROPOSALS.to_frame(), *tops])).cells) < DEPTH]
        found = [_PROPOSALS.to_frame()]
        for source, (depth, rows) in enumerate(zip(depths, tops, strict=True)):
            was_full = rows["user"].filter(rows["place"] == depth - 1) if depth else asked[source]
            deeper = self._proposed(source, np.intersect1d(short, was_full), range(depth, DEPTH))
            found += [rows, deeper, self._proposed(source, np.setdiff1d(short, asked[source]), range(DEPTH))]
        return pl.concat(found)

    def pool(self, users: Indices, proposals: pl.DataFrame) -> Pairs:
        row = np.searchsorted(users, proposals["user"].to_numpy())
        return Pairs(users, from_cells(row, proposals["item"], (len(users), self.snapshot.shape[1])))

    def explained(self, lists: pl.DataFrame, proposals: pl.DataFrame) -> pl.DataFrame:
        """Add the `source`, `reason` and `evidence` of the model that placed each item highest."""
        pair = (pl.col("user").cast(pl.Int64) * 2**32 + pl.col("item")).alias("pair")
        claims = proposals.select(pair, claim=pl.col("place").cast(pl.Int64) * 2**32 + pl.int_range(pl.len()))
        listed = lists.select(pair).with_row_index().join(claims, "pair")
        best = np.full(lists.height, np.iinfo(np.int64).max)
        np.minimum.at(best, listed["index"].to_numpy(), listed["claim"].to_numpy())
        why = proposals.select("source", "reason", "evidence")[best % 2**32]
        return lists.hstack(
            why.with_columns(source=pl.Series(list(self.models), dtype=pl.String).gather(why["source"]))
        )

    def features(self, pairs: Pairs) -> FeatureColumns:
        """Every model's features.

        A score appears twice, as a logarithm and relative to the user's best, and a trait once.
        """
        columns, sizes = {}, lengths(pairs.cells)
        for source, model in self.models.items():
            for name, values in model.score(pairs).items():
                scores = np.maximum(_finite(values), 0)
                best = row_maxima(pairs.cells, scores)
                columns[f"{source}.{name}"] = np.log(scores + (0.02 * best).repeat(sizes) + 0.001)
                columns[f"{source}.{name}/best"] = np.sqrt(scores / (best + 1e-20).repeat(sizes))
            columns |= {f"{source}.{name}": _finite(values) for name, values in model.traits(pairs).items()}
        return columns

    def _proposed(self, source: int, users: Indices, wanted: range) -> pl.DataFrame:
        """The candidates at these places of a model's lists."""
        if not (len(users) and wanted):
            return _PROPOSALS.to_frame()
        rows = self._candidates(list(self.models)[source], users, wanted.stop)
        place, item = places(rows["user"].to_numpy()), rows["item"].fill_null(-1).to_numpy()
        kept = (place >= wanted.start) & (place < wanted.stop) & (item >= 0) & (item < self.snapshot.shape[1])
        rows = rows.with_columns(source=pl.lit(source, pl.UInt16), place=place)
        return pl.concat([_PROPOSALS.to_frame(), rows if kept.all() else rows.filter(kept)], how="diagonal")

    def _candidates(self, name: str, users: Indices, depth: int) -> pl.DataFrame:
        if self.candidates is None:
            return self.models[name].block_of_candidates(users, depth)
        rows = self.candidates[name]
        start, stop = rows["user"].search_sorted(pl.Series([users[0], users[-1] + 1], dtype=pl.Int32))
        if users[-1] - users[0] < len(users):
            return rows[start:stop]
        return rows[start:stop].filter(pl.col("user").is_in(pl.Series(users).implode()))


def _finite(values: Any) -> Scores:
    """Replace NaN and infinity with zero, so that a faulty model fails its own checks without spoiling the ranker."""
    scores = np.asarray(values, np.float32)
    return scores if np.isfinite(scores).all() else np.nan_to_num(scores, posinf=0, neginf=0)
