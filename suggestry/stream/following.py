"""A run that reads a home's events, first from the lake and then from the log."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import msgspec
import numpy as np
import polars as pl
from more_itertools import constrained_batches, flatten
from sqlalchemy import Connection, select

from suggestry.core.chunks import in_chunks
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
from suggestry.storage.site import count_rewrites
from suggestry.stream.checkpoints import Checkpoint
from suggestry.stream.plan import Plan
from suggestry.stream.run import Run
from suggestry.stream.state import SavedState

_ROWS_AT_A_TIME, _ENTRIES_AT_A_TIME = 500_000, 20_000


@dataclass(frozen=True)
class LakeHistory:
    """What the lake holds, which includes all that was posted up to `offset`."""

    days: list[list[Stored]]
    offset: int
    imported_at: dict[str, datetime] = field(default_factory=dict)
    """By each batch's key."""

    @classmethod
    def load(cls, db: Connection) -> Self:
        found = batches_by_partition(db, EVENTS.name)
        days = [found[day].current for day in sorted(found, key=lambda day: day != UNDATED)]
        times = select(batches.c.stored, imports.c.at).join(imports).where(imports.c.table == EVENTS.name)
        # The earliest is last, and so counts.
        imported_at = {stored["key"]: at for stored, at in db.execute(times.order_by(imports.c.id.desc()))}
        return cls(days, pinned_offset(db), imported_at)

    def events(self, lake: Lake) -> Iterator[pl.DataFrame]:
        """The events in order of time, some whole days at once."""
        groups = constrained_batches(
            self.days, _ROWS_AT_A_TIME, get_len=lambda day: sum(b.rows for b in day), strict=False
        )
        return (self._merged(lake, some) for days in groups if (some := list(flatten(days))))

    def _merged(self, lake: Lake, some: list[Stored]) -> pl.DataFrame:
        """No event counts as newer than its import, just as none in the log counts as newer than its receipt."""
        frames = [lake.read(each).with_columns(imported=pl.lit(self.imported_at[each.key], TIME)) for each in some]
        events = merge_batches(EVENTS, frames).with_columns(pl.col("timestamp").clip(upper_bound=pl.col("imported")))
        return events.drop("imported").sort("timestamp", maintain_order=True)


def imports_outside_the_log(db: Connection) -> list[int]:
    """Files of events that count, and posts that no longer do. A change here calls for a fresh start."""
    wanted = select(imports.c.id).filter_by(table=EVENTS.name).where(imports.c.posted == imports.c.undone)
    return list(db.scalars(wanted.order_by(imports.c.id)))


def posted(db: Direct, after: int) -> Iterator[tuple[list[pl.DataFrame], bool, int]]:
    """Stretches of the log: the events of each, whether anyone is erased in it, and its last offset."""
    for stretch in in_chunks(follow(db, after), _ENTRIES_AT_A_TIME):
        entries = [(decode_entry(entry), received) for _, received, entry in stretch]
        # A client's clock that is ahead must not carry event time with it.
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
        """The events that it has yet to take. Take each frame before asking for the next."""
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
        """What reaches the `api` sink. Nothing for a user whose ratings it lacks, since it could not be personal."""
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
        """Whether the past has changed since it began, so that only a fresh start can put it right."""
        with self._home.state.read() as db:
            return self._load_past(db) != self._past

    def checkpoint(self) -> Callable[[], bool]:
        """Copy the state, between batches. What is returned saves that copy, from any thread, unless it is refused."""
        with self._home.state.read() as db:
            if self._checkpoint.has_reached(db, self.offset):
                return lambda: True
            self._forget(set(load_tombstones(db)))
        snapshot, offset, forgotten = self.state.snapshot(), self.offset, frozenset(self._tombstones)

        def save() -> bool:
            state = snapshot.encode()
            with self._home.state.write() as db:
                # A state that has not forgotten every erased user must not be saved.
                is_sound = self._load_past(db) == self._past and load_tombstones(db) <= forgotten
                if is_sound and not self._checkpoint.has_reached(db, offset):
                    self._checkpoint.save(db, offset, state)
                return is_sound

        return save

    def _load_past(self, db: Connection) -> list[object]:
        """What it cannot follow in the log: files, restores and, if it cannot forget a user, erasures."""
        return [
            imports_outside_the_log(db),
            count_rewrites(db),
            sorted(load_tombstones(db)) if self.plan.learns_through_sql else [],
        ]

    def _forget(self, tombstones: set[str]) -> None:
        self.state.forget(tombstones - self._tombstones)
        self._tombstones |= tombstones

    def _without_erased(self, events: pl.DataFrame) -> pl.DataFrame:
        erased = erased_among(events["user_id"].unique(), self._tombstones) if self._tombstones else []
        return events.filter(~pl.col("user_id").is_in(erased)) if erased else events
