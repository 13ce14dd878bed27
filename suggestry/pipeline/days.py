"""Which days of events each partition holds, and how busy they are."""

from collections.abc import Mapping
from datetime import date, datetime

import polars as pl

from suggestry.data.tables import TIME, UNDATED
from suggestry.ingest.ledger import Batches
from suggestry.storage.artifacts.nodes import SPARSE, Node, filtered
from suggestry.storage.artifacts.planner import Record

_FEW_ROWS, _MANY_DAYS = 10, 30
_ACTIVITY = pl.Schema({"day": pl.Date(), "events": pl.Int64(), "visits": pl.Int64(), "newest": TIME})

Days = Mapping[str, Batches]


def partition_days(days: Days) -> dict[str, Days]:
    """The days in each partition: usually one. A partition has a fixed cost, so many tiny days share `sparse`."""
    sparse = {day: batches for day, batches in days.items() if day != UNDATED and _rows(batches) <= _FEW_ROWS}
    if len(sparse) <= _MANY_DAYS:
        return {day: {day: batches} for day, batches in days.items()}
    return {day: {day: batches} for day, batches in days.items() if day not in sparse} | {SPARSE: sparse}


def batches_of(days: Days) -> Batches:
    """A partition's batches, earliest day last. The last wins a merge, so an event outranks its later retry."""
    return Batches(current=[batch for day in sorted(days, reverse=True) for batch in days[day].current])


def activity(partitions: Mapping[str, Days], records: Mapping[Node, Record]) -> tuple[pl.DataFrame, int]:
    """Each day's activity and the number of undated events. An unfiltered day's is estimated from its imports."""
    dated, undated = [], 0
    for partition, days in partitions.items():
        record = records.get(Node(filtered("events"), partition))
        found = record.result.facts.get("days") if record else None
        if found is None:
            found = {day: (_rows(batches), _rows(batches), f"{day}T12:00Z") for day, batches in days.items()}
        for day, (events, visits, newest) in found.items():
            if day == UNDATED:
                undated = events
            elif events and day in days:
                dated.append((date.fromisoformat(day), events, visits, datetime.fromisoformat(newest)))
    return pl.DataFrame(dated, _ACTIVITY, orient="row").sort("day"), undated


def _rows(batches: Batches) -> int:
    return sum(batch.rows for batch in batches.current)
