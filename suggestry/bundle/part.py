"""The declaration of a part of a release: tables that are built together."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa

from suggestry.bundle.settings import OnlineSettings
from suggestry.core.matrices.rows import Matrix
from suggestry.data.snapshot import Snapshot
from suggestry.ranking.list_builder import RANKED

Tables = Mapping[str, pa.Table]
ReadTable = Callable[[str], pl.DataFrame]
Changes = Iterable[tuple[str, pl.DataFrame]]


@dataclass(frozen=True)
class Contents:
    """What a release is built from. Each iterable yields shards, and is read once. Optional fields default to empty."""

    snapshot: Snapshot
    lists: Iterable[pl.DataFrame]
    charts: pl.DataFrame
    neighbours: Matrix
    settings: OnlineSettings
    ties: Matrix | None = None
    search: pl.DataFrame = field(default_factory=pl.DataFrame)
    suggested_users: Iterable[pl.DataFrame] = (RANKED.to_frame(),)
    similar_users: Iterable[pl.DataFrame] = (pl.Schema({"user": pl.Int32, "other": pl.Int32}).to_frame(),)
    embedded: pl.DataFrame | None = None
    """The catalogue with a model's `embedding`, to use in place of the snapshot's."""


@dataclass(frozen=True)
class Part:
    """Some tables of a release. No field has a default, so every part must state how users are erased from it."""

    tables: tuple[str, ...]
    build: Callable[[Contents], Sequence[pl.DataFrame]]
    """One frame for each of `tables`."""
    erase: Callable[[ReadTable, list[str]], Changes] | None
    """Yields the tables that change when these users are erased, in their stored format.

    None if the part has no users.
    """
    upgrade: Callable[[Tables], Tables] | None
    """Makes the part's tables for a release that lacks them or is in format 1, from the tables that it has."""
