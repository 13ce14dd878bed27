"""The pool: every model's candidates for a block of users, with every model's features for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Indices, Scores, from_cells, lengths, row_maxima
from suggestry.models.base import CANDIDATES, DEPTH, Model, Pairs

Columns = dict[str, Scores]
"""Features by `<model>.<name>`, each with a value for every pair."""


@dataclass(frozen=True)
class Sources:
    """The models of one cut that do not stand aside, and what each proposed."""

    snapshot: Snapshot
    models: Mapping[str, Model[Any]]
    candidates: Mapping[str, pl.DataFrame]
    """Their texts may be categorical, which takes less than half the memory."""

    def proposals(self, users: Indices) -> pl.DataFrame:
        """What the models proposed for some users, given in order: each row with its `source` and its `place` there."""
        found = [CANDIDATES.to_frame().with_columns(source=pl.lit("", pl.String), place=pl.lit(0, pl.Int32))]
        for name, rows in self.candidates.items() if len(users) else ():
            start, stop = rows["user"].search_sorted(pl.Series([users[0], users[-1] + 1], dtype=pl.Int32))
            rows = rows[start:stop].filter(pl.col("user").is_in(pl.Series(users).implode()))
            owner = rows["user"].to_numpy()
            place = (np.arange(len(owner)) - np.searchsorted(owner, owner)).astype(np.int32)
            found.append(rows.cast(CANDIDATES).with_columns(source=pl.lit(name), place=place))
        return pl.concat(found).filter(pl.col("item").is_between(0, self.snapshot.shape[1], "left"))

    def pool(self, users: Indices, proposals: pl.DataFrame) -> Pairs:
        """The top of each model's list or, for a user whom that leaves short, all of it."""
        row, item = np.searchsorted(users, proposals["user"].to_numpy()), proposals["item"].to_numpy()
        quotas = {name: model.proposals for name, model in self.models.items()}
        kept = (proposals["place"] < proposals["source"].replace_strict(quotas, return_dtype=pl.Int32)).to_numpy()
        shape = (len(users), self.snapshot.shape[1])
        kept = kept | (lengths(from_cells(row[kept], item[kept], shape)) < DEPTH)[row]
        return Pairs(users, from_cells(row[kept], item[kept], shape))

    def features(self, pairs: Pairs) -> Columns:
        """Each score twice: as a logarithm, and relative to the user's best."""
        columns = {}
        for source, model in self.models.items():
            for name, values in model.score(pairs).items():
                scores = _finite(values).clip(0)
                best = row_maxima(pairs.cells, scores)[pairs.row]
                columns[f"{source}.{name}"] = np.log(scores + 0.02 * best + 0.001)
                columns[f"{source}.{name}/best"] = np.sqrt(scores / (best + 1e-20))
            columns |= {f"{source}.{name}": _finite(values) for name, values in model.traits(pairs).items()}
        return columns


def _finite(values: Any) -> Scores:
    """A faulty model fails its own checks. It need not spoil the ranker too."""
    scores = np.asarray(values, np.float32)
    return scores if np.isfinite(scores).all() else np.nan_to_num(scores, posinf=0, neginf=0)
