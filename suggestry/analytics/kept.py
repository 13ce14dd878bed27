"""The daily totals in the lake. Once a day's traces have expired, nothing can compute them again."""

import logging

import polars as pl

from suggestry.analytics.dimensions import COUNTS, DIMENSIONS
from suggestry.site.home import Home
from suggestry.storage.artifacts.nodes import Node
from suggestry.storage.artifacts.planner import Record
from suggestry.storage.artifacts.records import UNPLANNED, load_records, save_record
from suggestry.storage.artifacts.results import Result
from suggestry.storage.objects import MissingError

CLICK_THROUGH = Node("click_through")
TOTALS = pl.Schema(
    dict.fromkeys(DIMENSIONS, pl.String) | {"position": pl.Int64, "day": pl.Date} | dict.fromkeys(COUNTS, pl.Int64)
)


logger = logging.getLogger(__name__)


def load_totals(home: Home) -> pl.DataFrame:
    with home.state.read() as db:
        record = load_records(db, asset=CLICK_THROUGH.asset).get(CLICK_THROUGH)
    if not record:
        return TOTALS.to_frame()
    try:
        return home.lake.read(record.result.main)
    except MissingError as error:
        logger.warning("%s So days whose traces have expired are left out.", error)
        return TOTALS.to_frame()


def save_totals(home: Home, totals: pl.DataFrame) -> Result:
    """Store the totals. Hold `home.lock()`, or pruning may take the file before it is recorded."""
    stored = home.lake.put(f"{CLICK_THROUGH.asset}/totals.parquet", totals)
    result = Result({"totals": stored}, {"days": totals["day"].n_unique()})
    with home.state.write() as db:
        save_record(db, CLICK_THROUGH, Record(UNPLANNED, result))
    return result
