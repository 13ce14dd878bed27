"""Trials: a request made just before a read, with the item that was then read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from suggestry.bundle.release import Release
from suggestry.data.kinds import INTEREST
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import OVER_QUOTA, TIME
from suggestry.data.urls import by_item
from suggestry.data.visitors import by_reader
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.query import Query
from suggestry.recommend.request import Request
from suggestry.storage.eventlog.entries import Event, Update

MOST_EVENTS = 200_000
"""Of one period. A busy site replays only its start, which is also when a release is served."""
_MOST_TRIALS, _MOST_OPENINGS = 3_000, 0.2
"""Of one period, and the share of those that may be someone's very first read."""
_PUT = ("title", "authors", "author_ids", "canonical_id", "tags", "categories", "source", "language", "published")


@dataclass(frozen=True)
class Period:
    """A release as it would have been at some moment, and what came after."""

    release: Release
    events: pl.DataFrame
    """From `with_trials`."""
    items: pl.DataFrame
    """The items table, as it is today."""


class Trial(NamedTuple):
    request: Request
    wanted: int


def with_trials(events: pl.DataFrame, before: Snapshot) -> pl.DataFrame:
    """A period's events in order, saying which `is_first` for its user and item, and which `is_trial`."""
    events = by_reader(events, before.sign_ins).sort("timestamp", maintain_order=True).head(MOST_EVENTS)
    known = before.numbers_of(events).join(before.pairs, ["user", "item"], "left", maintain_order="left")
    is_read = pl.col("event").is_in(INTEREST) & ~OVER_QUOTA
    has_history = before.has_history[known["user"].fill_null(0).to_numpy()]
    events = events.with_columns(
        is_first=is_read & known["liked"].is_null() & (is_read.cum_sum().over("user_id", "item_id") == 1),
        is_opening=~pl.Series(has_history) & (is_read.cum_sum().over("user_id") == 1),
    )
    is_trial = np.zeros(events.height, np.bool_)
    for is_opening, most in ((False, _MOST_TRIALS), (True, None)):
        rows = events.select(pl.arg_where(pl.col("is_first") & (pl.col("is_opening") == is_opening))).to_series()
        count = min(len(rows), most or max(int(_MOST_OPENINGS * is_trial.sum()), 50))
        is_trial[rows.to_numpy()[np.linspace(0, len(rows) - 1, count).astype(np.intp)]] = True
    return events.with_columns(is_trial=is_trial)


def replay(period: Period) -> Iterator[Trial]:
    """The trials whose item a list could have had. Each holds only until the next is asked for.

    An item that the release lacks is put when it was published or, if that is unknown, after its first event.
    """
    live = LiveState(period.release)
    new = period.items.join(pl.DataFrame(period.release.parts["items"].select(["item_id"])), "item_id", "anti")
    events = by_item(period.events, period.items)
    last = pl.lit(events["timestamp"].max(), TIME)
    new = new.filter((pl.col("published") <= last) | pl.col("item_id").is_in(events["item_id"].implode()))
    records = {row["item_id"]: row for row in new.select("item_id", "embedding", *_PUT).iter_rows(named=True)}
    due = new.drop_nulls("published").sort("published", "item_id", descending=True)
    announced = due.select(pl.col("published").dt.epoch("us"), "item_id").rows()

    def put(item_id: str, now: float) -> None:
        if record := records.pop(item_id, None):
            record["published"] = record["published"] and record["published"].isoformat()
            live.apply(Update("items", record.pop("item_id"), record), now)

    rows = events.select("user_id", "item_id", "event", pl.col("timestamp").dt.epoch("us"), "rating")
    others = events["visitor_id", "position", "over_quota", "is_trial"]
    for row, visitor_id, position, over_quota, is_trial in zip(rows.iter_rows(), *others, strict=True):
        event = Event(*row)
        event.visitor_id, event.position, event.over_quota = visitor_id, position, over_quota
        item_id, now = event.item_id or "", event.timestamp / 1e6
        while announced and announced[-1][0] <= event.timestamp:
            put(announced.pop()[1], now)
        if is_trial:
            live.settle()
            reader_id = live.sign_ins.reader_of(event.user_id, event.timestamp)
            request = Request(live, Query(user_id=reader_id), now)
            if (wanted := live.catalogue.works_of([item_id])) and request.eligible[wanted[0]]:
                yield Trial(request, wanted[0])
        put(item_id, now)
        live.apply(event, now)


def as_visitor(request: Request, views: int) -> Request:
    """The request if only the reader's last few items were known."""
    item_ids = [request.live.catalogue.id_and_card(item)[0] for item in request.history[:views][::-1].tolist()]
    visit = Request(request.live, Query(item_ids=item_ids), request.now)
    visit.eligible[:] = request.eligible  # What they have read before says nothing of what a stranger would pass over.
    visit.user_number = request.user_number
    return visit
