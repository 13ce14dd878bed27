"""Click-through and save rates, from daily totals."""

from collections.abc import Sequence

import polars as pl

from suggestry.analytics.dimensions import DENOMINATOR, RATES
from suggestry.analytics.totals import add_up


def rates(totals: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """The counts and rates of each group, or of everything. With nothing served, a rate is null."""
    shares = {rate: (pl.col(count) / pl.col(DENOMINATOR)).fill_nan(None) for rate, count in RATES.items()}
    groups = add_up(totals, by).with_columns(**shares)
    return groups.sort(by, nulls_last=True) if by else groups


def most_telling(groups: pl.DataFrame, dimension: str, most: int) -> pl.DataFrame:
    """Of one dimension's `rates`: the first positions, the latest days, or else what was served most."""
    if dimension == "position":
        return groups.head(most)
    if dimension == "day":
        return groups.tail(most)
    return groups.sort("served", descending=True, maintain_order=True).head(most)
