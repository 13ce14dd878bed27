"""Which users get stored lists. The others still inform the models, but their lists are made at request time."""

from datetime import timedelta

import numpy as np
import polars as pl

from suggestry.core.arrays import Indices, Mask
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME

_ONE_VISIT, _FEW_ITEMS = timedelta(hours=6), 10
"""A user who came once is occasional, unless they saw more than `_FEW_ITEMS`, as when importing a library."""
_AWAY = timedelta(days=90)
_SPARED = 1_000
"""This many of the most recent occasional users get lists anyway.

That is cheap, and covers everyone on a small site.
"""


def gets_a_list(snapshot: Snapshot) -> Mask:
    """For each user, whether a release stores their list.

    Occasional users get none: those who came once or have been away for months, beyond the `_SPARED` most recent. A
    user with undated reading is never occasional. Impressions count as visits only for a user with no reading and no
    profile.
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
    """For each user, whether a release stores their follow suggestions. The others get the default suggestions."""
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
