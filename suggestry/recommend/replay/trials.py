"""Trials: requests that are made while a period of the log is replayed, each just before one of its events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from suggestry.bundle.release import Release
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from suggestry.storage.eventlog.entries import Event, Update


@dataclass(frozen=True)
class Period:
    """A release as it would have been at some moment, and what came after."""

    release: Release
    events: pl.DataFrame
    """In order. A request is made just before each one that has a `trial` number."""
    items: pl.DataFrame
    """The items that the release lacks."""


class Trial(NamedTuple):
    number: int
    request: Request
    event: Event


def replay(period: Period) -> Iterator[Trial]:
    """The period's trials. Each request is valid only until the next is asked for.

    An item that the release lacks is put when it was published or, if that is unknown, just before its first event.
    """
    live, records = LiveState(period.release), {row["item_id"]: row for row in period.items.iter_rows(named=True)}
    due = period.items.drop_nulls("published").sort("published", "item_id", descending=True)
    announced = due.select(pl.col("published").dt.epoch("us"), "item_id").rows()

    def put(item_id: str, now: float) -> None:
        if record := records.pop(item_id, None):
            record["published"] = record["published"] and record["published"].isoformat()
            live.apply(Update("items", record.pop("item_id"), record), now)

    events = period.events.with_columns(pl.col("timestamp").dt.epoch("us"), device=None)
    events = events.filter(pl.col("trial").backward_fill().is_not_null())  # Nothing after the last trial matters.
    for number, row in zip(events["trial"], events.select(Event.__struct_fields__).iter_rows(), strict=True):
        event = Event(*row)
        now = event.timestamp / 1e6
        while announced and announced[-1][0] <= event.timestamp:
            put(announced.pop()[1], now)
        if number is not None:
            live.settle()
            reader_id = live.sign_ins.reader_of(event.user_id, event.timestamp)
            yield Trial(number, Request(live, Query(user_id=reader_id), now), event)
        put(event.item_id or "", now)
        live.apply(event, now)
