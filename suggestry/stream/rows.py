"""The columns that the engine keeps beside a query's own. Their names start with `_`, and no SQL or file sees them."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow.compute as pc
from numpy.typing import NDArray

from suggestry.core.arrays import Floats, Indices

POSITION = "_position"
"""Which event a row comes from, counting from 0. Rows always flow in this order."""
MOMENT = "_moment"
"""The newest event time, in epoch seconds, when the row arrived. Unlike `timestamp`, it never goes back."""
EXPIRES = "_expires"
"""The moment at which a window takes the row out of the model."""
NUMBER_IN = "_number_in_"
"""The prefix of a column, named after a model, that caches each item's number in that model."""


def visible(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if not name.startswith("_")]


def with_series(rows: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """A faster `with_columns` for ready-made series: it plans no query, and does not wake the thread pool."""
    return pl.DataFrame(list(({each.name: each for each in (*rows.get_columns(), *columns)}).values()))


def distinct(texts: pl.Series) -> tuple[list[Any], Indices]:
    """The values in order of first appearance, and each row's place among them."""
    if len(texts) and texts[0] == texts[-1] and texts.eq_missing(texts[0]).all():  # One user, or one kind of event.
        return [texts[0]], np.zeros(len(texts), np.int32)
    coded = pc.dictionary_encode(texts.rechunk().to_arrow(compat_level=pl.CompatLevel.newest()), "encode")
    return pl.Series(coded.dictionary).to_list(), coded.indices.to_numpy()


def floats(column: pl.Series) -> Floats:
    """A column as a writable, contiguous array, since Numba would recompile its loops for any other kind."""
    return np.array(column.to_numpy(), np.float64)


def seeded_uniform(positions: NDArray[np.int64], seed: int = 0) -> Floats:
    """A number in [0, 1) for each position, that is the same in every run (SplitMix64)."""
    mixed = (positions.astype(np.uint64) + np.uint64((seed << 40) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray((mixed >> np.uint64(11)) / 2**53)
