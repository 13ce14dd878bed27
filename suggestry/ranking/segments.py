"""Kinds of user, each of which may be served by a different ranker."""

import polars as pl

from suggestry.data.snapshot import Snapshot

ACTIVE, DESCRIBED, UNKNOWN = SEGMENTS = ("active", "new, with a profile", "new")


def segments_of(snapshot: Snapshot) -> pl.Series:
    """Each user's."""
    described = pl.col("discipline").is_not_null() | (pl.col("interests").list.len() > 0)
    segment = pl.when(pl.Series(snapshot.has_history)).then(pl.lit(ACTIVE)).when(described).then(pl.lit(DESCRIBED))
    return snapshot.profiles.select(segment=segment.otherwise(pl.lit(UNKNOWN))).to_series()
