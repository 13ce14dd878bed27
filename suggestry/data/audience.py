"""Whom a build makes lists for. Everyone else is evidence for the models, and is ranked for at request time alone."""

from datetime import timedelta

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Mask
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME

_ONE_VISIT, _FEW_ITEMS = timedelta(hours=6), 10
"""Someone who has seen more items than this at one sitting, as in importing a library, has a taste worth a list."""
_AWAY = timedelta(days=90)
_SPARED = 1_000
"""So many lists cost next to nothing, and a small site therefore stores everyone's."""


def gets_a_list(snapshot: Snapshot) -> Mask:
    """For each user, whether a release stores their list.

    It has none for those who came once or have been away for months, except the latest of them. Reading that has no
    time says neither, and nor does being shown an item, unless that is all that is known of someone.
    """
    read = snapshot.pairs.group_by("user").agg(
        pl.min("first"), pl.max("last"), items=pl.len(), is_dated=pl.col("last").null_count() == 0
    )
    shown = snapshot.impressions.group_by("user").agg(first=pl.min("timestamp"), last=pl.max("timestamp"))
    shown = shown.join(read, "user", "anti").with_columns(items=0, is_dated=True)
    shown = shown.filter(~is_described(snapshot)[shown["user"].to_numpy()])
    came_once = (pl.col("last") - pl.col("first") <= _ONE_VISIT) & (pl.col("items") <= _FEW_ITEMS)
    is_away = pl.col("last") < pl.lit(snapshot.now and snapshot.now - _AWAY, TIME)
    occasional = pl.concat([read, shown], how="vertical_relaxed").filter("is_dated", came_once | is_away)
    listed = np.ones(snapshot.shape[0], np.bool_)
    listed[occasional.sort("last", "user", descending=True)["user"][_SPARED:].to_numpy()] = False
    return listed


def gets_people(snapshot: Snapshot) -> Mask:
    """For each user, whether a release stores whom they might follow. The others get the list for anyone."""
    listed = gets_a_list(snapshot) | is_described(snapshot)
    for end in snapshot.follows["user", "followed"]:
        listed[end.to_numpy()] = True
    return listed


def is_described(snapshot: Snapshot) -> Mask:
    """For each user, whether their profile has a discipline or interests."""
    described = pl.col("discipline").is_not_null() | (pl.col("interests").list.len() > 0)
    return snapshot.profiles.select(described.fill_null(False)).to_series().to_numpy()


def numbers_in(users: Mask) -> Indices:
    return np.flatnonzero(users).astype(np.int32)
