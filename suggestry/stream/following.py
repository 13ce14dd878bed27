"""A run that reads a home's events, first from the lake and then from the log."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import msgspec
import numpy as np
import polars as pl
from more_itertools import chunked, constrained_batches, flatten
from sqlalchemy import Connection, select

from suggestry.core.hashing import hash_value
from suggestry.data.kinds import EventSettings
from suggestry.data.merge import merge_batches
from suggestry.data.tables import EVENTS, TIME, UNDATED
from suggestry.ingest.ledger import batches_by_partition
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.databases import Direct
from suggestry.storage.eventlog.entries import Erase, Event, decode_entry
from suggestry.storage.eventlog.log import follow, pinned_offset
from suggestry.storage.eventlog.tombstones import erased_among, load_tombstones
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, imports
from suggestry.storage.site import last_rewrite
from suggestry.stream.checkpoints import Checkpoint
from suggestry.stream.plan import Plan
from suggestry.stream.run import Run
from suggestry.stream.state import SavedState

_ROWS_AT_A_TIME, _ENTRIES_AT_A_TIME = 500_000, 20_000


@dataclass(frozen=True)
class LakeHistory:
    """The event batches in the lake, by day. They include everything that was posted up to log position `offset`."""

    days: list[list[Stored]]
    offset: int
    imported_at: dict[str, datetime] = field(default_factory=dict)
    """When each batch was imported, by its key in the lake."""

    @classmethod
    def load(cls, db: Connection) -> Self:
        found = batches_by_partition(db, EVENTS.name)
        days = [found[day].current for day in sorted(found, key=lambda day: day != UNDATED)]
        times = select(batches.c.stored, imports.c.at).join(imports).where(imports.c.table == EVENTS.name)
        # Newest first, so that where imports share a batch, the earliest time ends up in the dict.
        imported_at = {stored["key"]: at for stored, at in db.execute(times.order_by(imports.c.id.desc()))}
        return cls(days, pinned_offset(db), imported_at)

    def events(self, lake: Lake) -> Iterator[pl.DataFrame]:
        """The events in order of time, in frames of one or more whole days."""
        groups = constrained_batches(
            self.days, _ROWS_AT_A_TIME, get_len=lambda day: sum(b.rows for b in day), strict=False
        )
        return (self._merged(lake, some) for days in groups if (some := list(flatten(days))))

    def _merged(self, lake: Lake, some: list[Stored]) -> pl.DataFrame:
        """Merge batches, capping each event's time at its import's, as `posted` caps it at the time of receipt."""
        frames = [lake.read(each).with_columns(imported=pl.lit(self.imported_at[each.key], TIME)) for each in some]
        events = merge_batches(EVENTS, frames).with_columns(pl.col("timestamp").clip(upper_bound=pl.col("imported")))
        return events.drop("imported").sort("timestamp", maintain_order=True)


def imports_outside_the_log(db: Connection) -> list[int]:
    """The imports that change history without a log entry: files in force, and undone posts.

    A query must start again when this list changes.
    """
    wanted = select(imports.c.id).filter_by(table=EVENTS.name).where(imports.c.posted == imports.c.undone)
    return list(db.scalars(wanted.order_by(imports.c.id)))


def posted(db: Direct, after: int) -> Iterator[tuple[list[pl.DataFrame], bool, int]]:
    """Read the log in chunks. Yields each chunk's events, whether it has an erasure, and its last offset."""
    for stretch in chunked(follow(db, after), _ENTRIES_AT_A_TIME):
        entries = [(decode_entry(entry), received) for _, received, entry in stretch]
        # Cap each time at its receipt, so that a client whose clock is fast cannot advance event time.
        events = [
            msgspec.structs.replace(each, timestamp=min(each.timestamp, received))
            for each, received in entries
            if isinstance(each, Event)
        ]
        erases = any(isinstance(each, Erase) for each, _ in entries)
        yield [frame for _, frame in posted_tables(events)], erases, stretch[-1][0]


class Follower(Run):
    """A run over a home's events. It resumes from the checkpoint of its name if there is one, or else from the lake."""

    def __init__(self, home: Home, plan: Plan, event_names: dict[str, str], name: str | None = None) -> None:
        scale = home.section("events", EventSettings).rating_scale
        super().__init__(plan, event_names, scale)
        self._home, self._db = home, self.enter_context(closing(home.state.direct()))
        query = plan.hash()
        with home.state.read() as db:
            self._tombstones, self._past, history = set(load_tombstones(db)), self._load_past(db), LakeHistory.load(db)
            self._checkpoint = Checkpoint(name or "", hash_value([query, event_names, self._past, *(scale or ())]))
            offset, saved = self._checkpoint.load(db) if name else (0, b"")
        if saved and (snapshot := SavedState.decode(saved)):
            self.state.restore(snapshot)
            self.state.forget(self._tombstones)
            history = LakeHistory([], offset)
        elif name:
            with home.state.write() as db:
                self._checkpoint.save(db, history.offset)
        self.offset, self._from_lake = history.offset, history.events(home.lake)

    def arrivals(self) -> Iterator[pl.DataFrame]:
        """The events not yet processed. Process each frame before asking for the next, which advances the offset."""
        yield from map(self._without_erased, self._from_lake)
        for events, erases, offset in posted(self._db, self.offset):
            if erases:
                with self._home.state.read() as db:
                    self._forget(set(load_tombstones(db)))
            yield from map(self._without_erased, events)
            self.offset = offset

    def catch_up(self) -> None:
        self.replay(self.arrivals())

    def list_for(self, user_id: str, client: str | None) -> list[str]:
        """The item ids that reach the `api` sink.

        Empty for a user with no ratings, whose list would not be personal.
        """
        if not (self.model and self.model.knows(user_id)):
            return []
        return self.ask(user_id, client).get_column("item_id", default=pl.Series()).to_list()

    def ratings_for(self, user_id: str) -> Callable[[str], float]:
        """A look-up of the user's predicted rating of any item, which any thread may use.

        For a user whose ratings the model lacks, all items are rated alike.
        """
        self.state.expire()
        if not ((model := self.model) and model.knows(user_id)):
            return lambda item_id: 0
        numbers = model.memory.items.numbers
        ratings = model.predict_for(user_id, np.arange(len(numbers) + 1, dtype=np.int32), self.state.moment)
        # Number 0 stands for any unknown item, and so for one that the model first meets after this moment.
        return lambda item_id: ratings.item(number if (number := numbers.get(item_id, 0)) < len(ratings) else 0)

    def is_outdated(self) -> bool:
        """Whether history has changed since the run began, so that it must start again."""
        with self._home.state.read() as db:
            return self._load_past(db) != self._past

    def checkpoint(self) -> Callable[[], bool]:
        """Copy the state, between batches, and return a function that any thread may call to save the copy.

        That function returns False, and saves nothing, if history changed or a user was erased in the meantime.
        """
        with self._home.state.read() as db:
            if self._checkpoint.has_reached(db, self.offset):
                return lambda: True
            self._forget(set(load_tombstones(db)))
        snapshot, offset, forgotten = self.state.snapshot(), self.offset, frozenset(self._tombstones)

        def save() -> bool:
            state = snapshot.encode()
            with self._home.state.write() as db:
                # A state that still holds an erased user's ratings must not be saved.
                is_sound = self._load_past(db) == self._past and load_tombstones(db) <= forgotten
                if is_sound and not self._checkpoint.has_reached(db, offset):
                    self._checkpoint.save(db, offset, state)
                return is_sound

        return save

    def _load_past(self, db: Connection) -> list[object]:
        """The changes that the log cannot replay: imports of files, restores and, if SQL feeds a model, erasures."""
        return [
            imports_outside_the_log(db),
            last_rewrite(db),
            sorted(load_tombstones(db)) if self.plan.learns_through_sql else [],
        ]

    def _forget(self, tombstones: set[str]) -> None:
        self.state.forget(tombstones - self._tombstones)
        self._tombstones |= tombstones

    def _without_erased(self, events: pl.DataFrame) -> pl.DataFrame:
        erased = erased_among(events["user_id"].unique(), self._tombstones) if self._tombstones else []
        return events.filter(~pl.col("user_id").is_in(erased)) if erased else events
