"""The asset of daily totals."""

import polars as pl

from suggestry.analytics.dimensions import COUNTS, DIMENSIONS
from suggestry.storage.artifacts.nodes import Node

CLICK_THROUGH = Node("click_through")
TOTALS = pl.Schema(
    dict.fromkeys(DIMENSIONS, pl.String) | {"position": pl.Int64, "day": pl.Date} | dict.fromkeys(COUNTS, pl.Int64)
)
