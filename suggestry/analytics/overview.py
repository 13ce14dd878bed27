"""The figures on the console's overview, from the running totals and the record of releases. It scans no traces."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple, Self

import polars as pl
from sqlalchemy import Connection, func, select

from suggestry.analytics.dimensions import DayRange
from suggestry.analytics.running_totals import MEASURES, load_cursor, top_items, totals_by_day
from suggestry.bundle.manifests import candidate_id
from suggestry.bundle.settings import DEFAULT_CLIENT
from suggestry.releases.history import History, Switch, list_decisions
from suggestry.storage.artifacts.nodes import VALIDATED
from suggestry.storage.artifacts.records import load_records
from suggestry.storage.eventlog.traces import time_of
from suggestry.storage.schema import builds, imports, log, traces

_TOP_ITEMS, _MOST_NAMES, _FEWEST_DAYS = 10, 20, 7
_RANKED_BY = ("clicks", "finishes", "conversions")
_BEHIND_SECONDS = 60
_SYNTHETIC_FILE = "synthetic-events.parquet"
_SOURCE_GROUPS = {
    "Read by similar readers": ("user_cf", "ease", "live_graph", "stream"),
    "Like what the reader has read": ("content", "hybrid", "likelihood", "semantic", "similar_items"),
    "On the page's subject": ("related",),
    "Most read and trending": ("baseline", "live_popular", "most_read", "popular", "trending"),
    "Newest": ("latest",),
    "The reader's interests": ("interests",),
    "People the reader follows": ("circle_of_trust", "real_graph"),
    "Pinned by editors": ("pin",),
    "Search results": ("search",),
    "Filling a short list": ("catalogue",),
}
_GROUP_OF = {source: group for group, sources in _SOURCE_GROUPS.items() for source in sources}
"""Each source in an editor's words. A site's own model keeps its name."""


class Counts(NamedTuple):
    lists: int = 0
    fallbacks: int = 0
    served: int = 0
    clicks: int = 0
    saves: int = 0
    finishes: int = 0
    conversions: int = 0

    @property
    def click_rate(self) -> float | None:
        return self.clicks / self.served if self.served else None

    @property
    def save_rate(self) -> float | None:
        return self.saves / self.served if self.served else None

    @property
    def finish_rate(self) -> float | None:
        return self.finishes / self.served if self.served else None

    @property
    def fallback_rate(self) -> float | None:
        return self.fallbacks / self.lists if self.lists else None


@dataclass(frozen=True)
class Series:
    """The counts of a client, of a source or of everything."""

    name: str
    total: Counts
    by_day: list[Counts]

    @classmethod
    def of(cls, name: str, totals: pl.DataFrame, days: list[date]) -> Self:
        sums = pl.col(MEASURES).sum()
        found = {day: Counts(*counts) for day, *counts in totals.group_by("day").agg(sums).iter_rows()}
        return cls(name, Counts(*totals.select(sums).row(0)), [found.get(day, Counts()) for day in days])


@dataclass(frozen=True)
class Breakdown:
    series: list[Series]
    """The clients or sources that served the most items, busiest first."""
    left_out: int

    @classmethod
    def of(cls, totals: pl.DataFrame, days: list[date]) -> Self:
        names = totals.group_by("name").agg(pl.sum("served")).sort(-pl.col("served"), "name")["name"]
        series = [Series.of(name, totals.filter(name=name), days) for name in names.head(_MOST_NAMES)]
        return cls(series, len(names) - len(series))


class WaitingCandidate(NamedTuple):
    id: str
    is_blocked: bool


@dataclass(frozen=True)
class SiteOverview:
    days: list[date]
    """The days shown. Empty days at the start of the period are left out."""
    everything: Series
    clients: Breakdown
    source_groups: Breakdown
    sources: Breakdown
    top_items: dict[str, dict[str, Counts]]
    """The items with the most `clicks`, `finishes` and `conversions`, for each of those that there are any of."""
    last_served: datetime | None
    is_behind: bool
    """Whether the totals lack lists or posts of more than a minute ago."""
    live: Switch | None
    publication: Switch | None
    """The switch that first published the live release. It differs from `live` after a rollback."""
    waiting: WaitingCandidate | None
    is_synthetic: bool
    """Whether the site is the demo, whose first import is a generated file."""


def load_overview(db: Connection, now: float, period: DayRange) -> SiteOverview:
    history, epoch = History.load(db), date(1970, 1, 1)
    span = range((period.first - epoch).days, (period.last - epoch).days + 1)
    clients, sources = totals_by_day(db, "client", span), totals_by_day(db, "source", span)
    clients = clients.with_columns(pl.col("name").replace("", DEFAULT_CLIENT))
    days = [epoch + timedelta(number) for number in span]
    first = min([*days[-_FEWEST_DAYS:], *clients["day"].unique()])
    days = days[days.index(first) :]
    top = {name: top_items(db, name, span, _TOP_ITEMS) for name in _RANKED_BY if clients[name].sum()}
    newest = db.scalar(select(func.max(traces.c.id)))
    files = db.scalar(select(imports.c.files).order_by(imports.c.id).limit(1)) or []
    return SiteOverview(
        days,
        Series.of("All", clients, days),
        Breakdown.of(clients, days),
        Breakdown.of(sources.with_columns(pl.col("name").replace(_GROUP_OF)), days),
        Breakdown.of(sources, days),
        {name: {item_id: Counts(*counts) for item_id, counts in items.items()} for name, items in top.items()},
        datetime.fromtimestamp(time_of(newest), UTC) if newest else None,
        newest is not None and _counted_until(db) < now - _BEHIND_SECONDS,
        history.live,
        history.publication(history.live.release) if history.live else None,
        _waiting_candidate(db, history),
        any(PurePath(file).name == _SYNTHETIC_FILE for file in files),
    )


def _counted_until(db: Connection) -> float:
    """The time of the oldest trace or entry of the log that the totals have not reached."""
    cursor = load_cursor(db)
    trace_id = db.scalar(select(func.min(traces.c.id)).where(traces.c.id > cursor.trace_id))
    received = db.scalar(select(log.c.received).where(log.c.id > cursor.log_offset).order_by(log.c.id).limit(1))
    return min(time_of(trace_id) if trace_id else math.inf, received / 1e6 if received else math.inf)


def _waiting_candidate(db: Connection, history: History) -> WaitingCandidate | None:
    """The undecided candidate, as the last build left it. The service cannot run the gate, which needs the models."""
    if not (record := load_records(db, asset=VALIDATED.asset).get(VALIDATED)):
        return None
    candidate = candidate_id(record.result)
    if history.publication(candidate) or any(not last.approved for last in list_decisions(db, candidate=candidate)[:1]):
        return None
    outcome = db.scalar(select(builds.c.outcome).where(builds.c.outcome.is_not(None)).order_by(builds.c.id.desc()))
    return WaitingCandidate(candidate, is_blocked=outcome == "blocked")
