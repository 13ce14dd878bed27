"""The state of a running query, and its serialised form."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Self

import msgspec
import polars as pl

from suggestry.storage.eventlog.tombstones import erased_among
from suggestry.stream.accuracy import Accuracy
from suggestry.stream.model import OnlineModel

FORMAT = 1


@dataclass
class Counts:
    events: int = 0
    unrated: int = 0
    """Events that were skipped because they had no item or no usable rating."""
    late: int = 0
    expired: int = 0
    """Events that arrived so late that a window had already expired them."""


@dataclass
class QueryState:
    models: dict[str, OnlineModel]
    accuracies: dict[str, Accuracy] = field(default_factory=lambda: defaultdict(Accuracy))
    counts: Counts = field(default_factory=Counts)
    moment: float = 0.0
    """The newest event time so far."""

    def expire(self) -> None:
        """Apply expiry to every model, since one that has had no rows lately may lag behind event time."""
        for model in self.models.values():
            model.expire(self.moment)

    def forget(self, tombstones: Collection[str]) -> None:
        """Refit each model without the ratings of the erased users that these tombstones identify."""
        for model in self.models.values():
            if erased := erased_among(model.memory.users.numbers, tombstones):
                model.refit(model.memory.frame().filter(~pl.col("user_id").is_in(erased)))

    def snapshot(self) -> "SavedState":
        ratings = {name: model.memory.frame() for name, model in self.models.items()}
        accuracies = {name: replace(each) for name, each in self.accuracies.items()}
        return SavedState(ratings, accuracies, replace(self.counts), self.moment)

    def restore(self, snapshot: "SavedState") -> None:
        for name, ratings in snapshot.ratings.items():
            self.models[name].refit(ratings)
        self.accuracies |= snapshot.accuracies
        self.counts, self.moment = snapshot.counts, snapshot.moment


class SavedState(msgspec.Struct):
    """A copy, which another thread may encode while the query runs on: MessagePack, with the ratings as Parquet."""

    ratings: dict[str, pl.DataFrame]
    accuracies: dict[str, Accuracy]
    counts: Counts
    moment: float

    def encode(self) -> bytes:
        return msgspec.msgpack.encode((FORMAT, self), enc_hook=_as_parquet)

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """Decode a saved state, or return None if it has another format."""
        version, body = msgspec.msgpack.decode(data, type=tuple[int, msgspec.Raw])
        if version != FORMAT:
            return None
        return msgspec.msgpack.decode(body, type=cls, dec_hook=lambda _, parquet: pl.read_parquet(parquet))


def _as_parquet(ratings: pl.DataFrame) -> bytes:
    ratings.write_parquet(file := BytesIO())
    return file.getvalue()
