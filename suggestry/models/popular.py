"""What is read most."""

import numpy as np
import polars as pl
from pydantic import Field

from suggestry.data.snapshot import Indices
from suggestry.models.base import Model
from suggestry.models.kernels import first_allowed, rows_of
from suggestry.models.reasons import POPULAR, POPULAR_IN
from suggestry.section import Section

_FAINTEST = 1e-4
"""What a reader from long ago still counts for, so that old items keep an order."""


class PopularSettings(Section):
    half_life_days: float = Field(7, gt=0)


class Popular(Model[PopularSettings]):
    """The most read items: on the whole site or, for a user with no history, in their discipline first.

    score(i) = the sum over i's readers of 0.5 ^ (days since they read it / half_life_days). Undated reading counts 1.

    >>> from suggestry.data.snapshot import ANYONE, Snapshot
    >>> events = pl.DataFrame({"user_id": ["ada", "bo", "bo"], "item_id": ["y", "x", "y"]})
    >>> Popular(Snapshot.of(events=events)).recommend().filter(user_id=ANYONE)["item_id"].to_list()
    ['y', 'x']
    """

    Settings = PopularSettings
    reads = ("events", "items", "users", "follows")  # Someone who only follows, or is followed, gets a list too.
    personal = False

    def fit(self) -> None:
        snapshot = self.snapshot
        days = (
            pl.lit(snapshot.now, snapshot.pairs["timestamp"].dtype) - pl.col("timestamp")
        ).dt.total_seconds() / 86400
        weight = (0.5 ** (days / self.settings.half_life_days)).clip(_FAINTEST, 1).fill_null(1)
        reading = snapshot.pairs.filter("liked", pl.lit(pl.Series(snapshot.recommendable)).gather("item"))
        disciplines = snapshot.profiles["discipline"]
        reading = reading.select("item", weight=weight, discipline=disciplines.gather(reading["user"]))

        self._overall = _ranking(reading).with_columns(reason=pl.lit(POPULAR), evidence=pl.lit(None, pl.String))
        self._segments = disciplines.set(pl.Series(np.diff(snapshot.likes.indptr) > 0), None)
        wanted = reading.filter(pl.col("discipline").is_in(self._segments.drop_nulls().unique().implode()))
        self._rankings = {name: _ranking(rows) for (name,), rows in wanted.group_by("discipline")}
        self._excluded = rows_of(snapshot.excluded)

    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        most_excluded = int(np.diff(self._excluded.starts)[users].max(initial=0))
        segments = pl.DataFrame({"user": users, "discipline": self._segments.gather(users)}).group_by("discipline")
        lists = []
        for (discipline,), members in segments:
            ranking = self._ranking_for(discipline, depth + most_excluded)
            user, place = first_allowed(members["user"].to_numpy(), ranking["item"].to_numpy(), self._excluded, depth)
            lists.append(ranking[place].with_columns(user=user))
        return pl.concat(lists).sort("user", maintain_order=True)

    def _ranking_for(self, discipline: str | None, length: int) -> pl.DataFrame:
        overall = self._overall.head(length)
        if discipline not in self._rankings:
            return overall
        first = self._rankings[discipline].head(length)
        first = first.with_columns(
            pl.col("score") + overall["score"][0], reason=pl.lit(POPULAR_IN), evidence=pl.lit(discipline)
        )
        return pl.concat([first, overall]).unique("item", keep="first", maintain_order=True)


def _ranking(reading: pl.DataFrame) -> pl.DataFrame:
    # numpy adds in row order, where a threaded sum could round differently from run to run.
    items, positions = np.unique(reading["item"].to_numpy(), return_inverse=True)
    scores = np.bincount(positions, reading["weight"].to_numpy()).astype(np.float64)
    return pl.DataFrame({"item": items, "score": scores}).sort("score", "item", descending=[True, False])
