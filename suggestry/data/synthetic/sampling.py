"""Vectorised random draws. Times are microseconds since the epoch."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from suggestry.core.arrays import Floats

Ints = NDArray[np.int64]

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR


def pick(rng: Generator, options: Sequence[str], count: int) -> pl.Series:
    return pl.Series(options).gather(rng.integers(len(options), size=count))


def pick_by_share(rng: Generator, shares: Mapping[str, float], count: int) -> pl.Series:
    return pl.Series(list(shares)).gather(rng.choice(len(shares), count, p=list(shares.values())))


def pick_from_each(rng: Generator, lists: pl.Series) -> pl.Series:
    return lists.list.get(pl.Series(rng.integers(lists.list.len().to_numpy())))


def pick_by_weight(rng: Generator, weights: Floats, count: int) -> Ints:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def pick_in_groups(rng: Generator, weights: Floats, keys: Ints, lowest: Ints, highest: Ints) -> Ints:
    """For each pair of inclusive bounds, a weighted draw of an index whose key is within them. One must be."""
    order = np.argsort(keys, kind="stable")
    cumulative = np.concatenate([[0], np.cumsum(weights[order])])
    first, stop = np.searchsorted(keys[order], lowest), np.searchsorted(keys[order], highest, side="right")
    drawn = np.searchsorted(cumulative, rng.uniform(cumulative[first], cumulative[stop]), side="right")
    return order.take(np.minimum(drawn, stop) - 1)


def pick_times(rng: Generator, window: range, count: int) -> Ints:
    """Times that are busiest in the afternoon and quieter at weekends."""
    hours = np.arange(window.start, window.stop, HOUR)
    daily = 1 + 0.6 * np.cos(2 * np.pi * (hours % DAY - 14 * HOUR) / DAY)
    weekly = np.where(np.is_busday((hours // DAY).astype("datetime64[D]")), 1, 0.8)
    return hours[pick_by_weight(rng, daily * weekly, count)] + rng.integers(HOUR, size=count)
