"""What goes into a step, and what comes out of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.hashing import hash_value
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.lake import Lake, Stored

Facts = dict[str, Any]
"""What a step found out, as JSON. Facts are shown in the Dagster UI, so they never hold a user's rows."""

ShardWork = Callable[[NDArray[np.int32]], dict[str, pl.DataFrame]]
"""Takes positions among a step's users, and returns their rows of each part by file name. It is thread-safe."""


@dataclass(frozen=True)
class PerUser:
    """What is left of a step once its shared parts are stored: work for each user, which is done in shards."""

    users: int
    """The number of users. Only the step knows who they are."""
    load: Callable[["Inputs"], ShardWork]
    """Called once in each process, with the step's inputs and its own shared parts. It must be picklable."""


def shard_name(name: str, first_user: int) -> str:
    """
    >>> shard_name("lists.parquet", 8192)
    'lists.8192.parquet'
    """
    path = PurePosixPath(name)
    return f"{path.stem}.{first_user}{path.suffix}"


@dataclass(frozen=True)
class Output:
    parts: Mapping[str, pl.DataFrame]
    """Frames by file name, whose suffix gives the format. The first is the main part. They are read once, in order."""
    facts: Facts = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    """For a part whose rows differ from run to run while meaning the same, a hash of what they mean."""
    per_user: PerUser | None = None
    """Any work that is left for shards. The shards' parts come before `parts` in the result."""


@dataclass(frozen=True)
class Result:
    """An `Output` once it is in the lake."""

    parts: dict[str, Stored]
    """The stored frames, by file name without the suffix."""
    facts: Facts = field(default_factory=dict)

    @property
    def main(self) -> Stored:
        return next(iter(self.parts.values()))

    @cached_property
    def hash(self) -> str:
        return hash_value([part.hash for part in self.parts.values()])

    @property
    def rows(self) -> int:
        """The row count of the main part, in all of its shards."""
        shards = self.shards(next(iter(self.parts)).partition(".")[0])
        return sum(part.rows for part in shards.values()) if shards else self.main.rows

    def shards(self, name: str) -> dict[int, Stored]:
        """The files of a part that is in shards, in order, each by its first user."""
        named = ((*each.partition(".")[::2], part) for each, part in self.parts.items())
        return dict(sorted((int(first), part) for stem, first, part in named if stem == name and first.isdigit()))


@dataclass(frozen=True)
class Inputs:
    """All that a step can read, so nothing can affect it without being in its fingerprint."""

    lake: Lake
    results: Mapping[Node, Result]

    def read(self, node: Node, part: str | None = None) -> pl.DataFrame:
        result = self.results[node]
        return self.lake.read(result.parts[part] if part else result.main)

    def read_shards(self, node: Node, part: str) -> Iterator[pl.DataFrame]:
        return map(self.lake.read, self.results[node].shards(part).values())

    def partitions_of(self, asset: str) -> list[Result]:
        return [result for node, result in self.results.items() if node.asset == asset]
