"""The recent interactions that a live graph starts with."""

from datetime import datetime

import numpy as np
import polars as pl

from suggestry.data.history import since
from suggestry.data.snapshot import Snapshot

_RECENT_DAYS, _MOST_RECENT = 28, 500_000


def recent_interactions(snapshot: Snapshot, before: datetime | None = None) -> pl.DataFrame:
    """What a live graph starts with: `user`, `item`, `kind` and `moment`, in epoch seconds or NaN, oldest first."""
    acts = snapshot.interactions.filter(~since(before)) if before else snapshot.interactions
    moment = pl.col("timestamp").dt.epoch("ms") / 1000
    if end := before or snapshot.now:
        acts = acts.filter((moment >= end.timestamp() - _RECENT_DAYS * 86_400).fill_null(True))
    return acts.tail(_MOST_RECENT).select("user", "item", "kind", moment=moment.fill_null(np.nan))
