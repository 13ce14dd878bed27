"""The contract of a model: what it is given, and what it must return."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices
from suggestry.core.matrices.products import POSTINGS
from suggestry.core.matrices.rows import Matrix, in_blocks, row_of_each_cell
from suggestry.core.section import Section
from suggestry.data.snapshot import Snapshot

CANDIDATES = pl.Schema(
    {"user": pl.Int32, "item": pl.Int32, "score": pl.Float32, "reason": pl.String, "evidence": pl.String}
)
"""What every model emits. `reason` is a key of `reasons.SENTENCES`, and `evidence` fills in that sentence."""

DEPTH = 100

Learned = dict[str, Any]
"""NumPy arrays and SciPy sparse matrices, by name. A sparse one comes back from storage as CSR."""
Capability = Literal["neighbours", "ties", "charts", "baseline", "readers", "likelihoods"]
"""What a model can offer to other parts of a build.

`neighbours`, `ties` and `charts` are methods that it implements. `baseline` means that its score is the one to beat.
`readers` and `likelihoods` mean that its `traits` include the reader count, or the WordPress features.
"""
Features = dict[str, NDArray[Any]]
SettingsT = TypeVar("SettingsT", bound=Section)


@dataclass(frozen=True, eq=False)
class Pairs:
    """User-item pairs to score: the cells of `cells`, whose rows are those of `users`."""

    users: Indices
    cells: Matrix

    @cached_property
    def row(self) -> Indices:
        return row_of_each_cell(self.cells)

    @cached_property
    def user(self) -> Indices:
        return self.users[self.row]

    @property
    def item(self) -> Indices:
        item: Indices = self.cells.indices.astype(np.int32, copy=False)
        return item


class Model(ABC, Generic[SettingsT]):
    """A source of candidates and features. It does no I/O, and the same input gives the same output.

    `propose`, `score` and `traits` are called from several threads at once.
    """

    Settings: ClassVar[type[Section]] = Section
    personal: ClassVar[bool] = True
    """Whether its lists depend on each user's history. If not, the checks allow them all to be alike."""
    steady: ClassVar[bool] = True
    """Whether it finds about as many candidates in every build. If not, only the integrity checks apply to it."""
    proposals: ClassVar[int] = 50
    """How many of each user's candidates go to the ranker."""
    weight: ClassVar[float] = 1
    """Its weight in the fixed blend, which ranks when there is too little data to train a ranker."""
    provides: ClassVar[tuple[Capability, ...]] = ()
    """What it offers besides candidates and features."""
    uses_embeddings: ClassVar[bool] = False
    """Whether `lacks` and `fit` should find the vectors of `[embeddings] model` in the catalogue's `embedding`."""

    def __init__(self, snapshot: Snapshot, settings: SettingsT | None = None, learned: Learned | None = None) -> None:
        self.snapshot = snapshot
        self.settings: SettingsT = settings or self.Settings()  # type: ignore[assignment]
        self.learned = self.fit() if learned is None else learned
        self.prepare()

    @classmethod
    def lacks(cls, snapshot: Snapshot) -> str | None:
        """The data that the model needs and the site lacks, in words, or None.

        A model that lacks something is skipped.
        """
        return None if snapshot.likes.nnz else "events that show interest"

    def fit(self) -> Learned:
        """The costly part of learning from `self.snapshot`. It is stored, and comes back as `self.learned`."""
        return {}

    def prepare(self) -> None:
        """The cheap part of learning. It is not stored, and runs again whenever the model is loaded."""

    @abstractmethod
    def propose(self, users: Indices, depth: int) -> pl.DataFrame:
        """Up to `depth` rows for each of these users, in their order and best first.

        The columns are `user` and `item` numbers, `score` and, optionally, `reason` and `evidence`. Every item is
        `snapshot.recommendable` and none is `snapshot.excluded`.
        """

    def score(self, pairs: Pairs) -> Features:
        """Non-negative features, which the ranker also sees relative to each user's highest. The main one is `score`.

        By default, `score` is 1 / the item's rank in the model's list.
        """
        proposed = self.propose(pairs.users, DEPTH).cast({"user": pl.Int32, "item": pl.Int32})
        places = proposed.select("user", "item", score=1 / pl.int_range(1, pl.len() + 1).over("user"))
        wanted = pl.DataFrame({"user": pairs.user, "item": pairs.item})
        found = wanted.join(
            places.unique(["user", "item"], keep="first"), ["user", "item"], "left", maintain_order="left"
        )
        return {"score": found["score"].fill_null(0).cast(pl.Float32).to_numpy()}

    def traits(self, pairs: Pairs) -> Features:
        """Features that the ranker sees unscaled, such as properties of the user or the item."""
        return {}

    def capacity(self) -> NDArray[np.int64]:
        """For each user, how many candidates the model should be able to find. The sanity checks hold it to this."""
        return self.snapshot.available * (self.snapshot.has_history if self.personal else True)

    def neighbours(self) -> Matrix:
        """Items by items: the similarity of each item's nearest recommendable neighbours."""
        raise NotImplementedError

    def ties(self) -> Matrix:
        """Users by users, with the strength of each tie."""
        raise NotImplementedError

    def charts(self) -> pl.DataFrame:
        """Lists for everyone, best first: the name of the `chart`, and `item`, `score`, `reason` and `evidence`.

        By default there is one chart, the list for an unknown visitor. A chart with no name takes the model's name.
        """
        return self.candidates(np.zeros(1, np.int32), POSTINGS).with_columns(chart=None)

    def candidates(self, users: Indices | None = None, depth: int = DEPTH) -> pl.DataFrame:
        """`CANDIDATES` for these users, or for all."""
        everyone = self.snapshot.shape[0] if users is None else users
        return pl.concat(in_blocks(partial(self.block_of_candidates, depth=depth), everyone))

    def block_of_candidates(self, users: Indices, depth: int = DEPTH) -> pl.DataFrame:
        """What `propose` gives, as `CANDIDATES`."""
        rows = self.propose(users, depth)
        return rows.select(
            (pl.col(name) if name in rows.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in CANDIDATES.items()
        )

    def recommend(self, depth: int = DEPTH) -> pl.DataFrame:
        """Everyone's candidates, with ids in place of numbers."""
        return self.snapshot.with_ids(self.candidates(depth=depth))


class ChosenModel:
    """A model's class, with the site's settings for it.

    It is not a dataclass, since fingerprints would serialise that.
    """

    def __init__(self, model: type[Model[Any]], settings: Section) -> None:
        self.model, self.settings = model, settings
