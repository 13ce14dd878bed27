"""What goes into a step, and what comes out of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suggestry.hashing import hash_value
from suggestry.pipeline.nodes import Node
from suggestry.storage.lake import Lake, Stored

Facts = dict[str, Any]
"""What a step found out, as JSON. Facts are shown in the Dagster UI, so they never hold a user's rows."""


@dataclass(frozen=True)
class Output:
    parts: dict[str, pl.DataFrame]
    """By file name, whose suffix gives the format. The first is the main one."""
    facts: Facts = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    """For a part whose rows differ from run to run while meaning the same, a hash of what they mean."""


@dataclass(frozen=True)
class Result:
    """An `Output` once it is in the lake."""

    parts: dict[str, Stored]
    """By file name without the suffix."""
    facts: Facts = field(default_factory=dict)

    @property
    def main(self) -> Stored:
        return next(iter(self.parts.values()))

    @property
    def hash(self) -> str:
        return hash_value([part.hash for part in self.parts.values()])


@dataclass(frozen=True)
class Inputs:
    """All that a step can read, so nothing can affect it without being in its fingerprint."""

    lake: Lake
    results: Mapping[Node, Result]

    def read(self, node: Node, part: str | None = None) -> pl.DataFrame:
        result = self.results[node]
        return self.lake.read(result.parts[part] if part else result.main)

    def partitions_of(self, asset: str) -> list[Result]:
        return [result for node, result in self.results.items() if node.asset == asset]
