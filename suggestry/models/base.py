"""What a model is."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, Generic, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.data.snapshot import Indices, Snapshot
from suggestry.section import Section

CANDIDATES = pl.Schema(
    {"user_id": pl.String, "item_id": pl.String, "score": pl.Float32, "reason": pl.String, "evidence": pl.String}
)
"""What every model emits. `reason` is a key of `reasons.SENTENCES`, and `evidence` fills in that sentence."""

DEPTH = 100
USERS_PER_BLOCK = 1024

SettingsT = TypeVar("SettingsT", bound=Section)


class Model(ABC, Generic[SettingsT]):
    """A source of candidates. It opens nothing, and the same snapshot and settings give the same output."""

    Settings: ClassVar[type[Section]] = Section
    reads: ClassVar[tuple[str, ...]] = ("events", "items")
    """The tables that it is given. A change to another one does not rerun it."""
    personal: ClassVar[bool] = True
    """Whether its lists follow from each user's history. If not, they fill lists up and may all be alike."""

    def __init__(self, snapshot: Snapshot, settings: SettingsT | None = None) -> None:
        self.snapshot = snapshot
        self.settings: SettingsT = settings or self.Settings()  # type: ignore[assignment]
        self.fit()

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        """What the model needs and the site does not have. Such a model stands aside."""
        return None if snapshot.likes.nnz else "events that show interest"

    @abstractmethod
    def fit(self) -> None:
        """Learn from `self.snapshot`."""

    @abstractmethod
    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        """Up to `depth` rows for each of these users, in their order and best first.

        The columns are `user` and `item` numbers, `score` and, optionally, `reason` and `evidence`. Every item is
        `snapshot.recommendable` and none is `snapshot.excluded`. Several threads call this at once.
        """

    def capacity(self) -> NDArray[np.int64]:
        """For each user, how many candidates the model should be able to find. The sanity checks hold it to this."""
        in_reach = np.diff(self.snapshot.likes.indptr) > 0 if self.personal else True
        return self.snapshot.available * in_reach

    def recommend(self, depth: int = DEPTH) -> pl.DataFrame:
        """`CANDIDATES` for every user."""
        users = np.arange(len(self.snapshot.user_ids), dtype=np.int32)
        blocks = np.split(users, range(USERS_PER_BLOCK, len(users), USERS_PER_BLOCK))
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return pl.concat(pool.map(lambda block: self._with_ids(self.propose(block, depth)), blocks))

    def _with_ids(self, proposed: pl.DataFrame) -> pl.DataFrame:
        named = proposed.with_columns(
            user_id=self.snapshot.user_ids.gather(proposed["user"]),
            item_id=self.snapshot.item_ids.gather(proposed["item"]),
        )
        return named.select(
            (pl.col(name) if name in named.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in CANDIDATES.items()
        )
