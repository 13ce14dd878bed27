"""A run that is fed by a home, and keeps up with its log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import polars as pl
from sqlalchemy import Connection

from suggestry.core.hashing import hash_value
from suggestry.data.kinds import EventSettings
from suggestry.eventlog.tombstones import erased_among, load_tombstones
from suggestry.home import Home
from suggestry.storage.site import count_rewrites
from suggestry.stream.checkpoints import Checkpoint, hold_place, is_news, load_checkpoint, save_checkpoint
from suggestry.stream.history import Beginning, imports_outside_the_log, posted
from suggestry.stream.plan import Plan
from suggestry.stream.run import Run
from suggestry.stream.state import SavedState


class Follower(Run):
    """With a name, it carries on from that checkpoint if there is one. Otherwise it begins with the lake."""

    def __init__(self, home: Home, plan: Plan, event_names: dict[str, str], name: str | None = None) -> None:
        scale = home.section("events", EventSettings).rating_scale
        super().__init__(plan, event_names, scale)
        self._home, self._name, self._db = home, name or "", self.enter_context(closing(home.state.direct()))
        query, snapshot = plan.hash(), None
        with home.state.read() as db:
            self._tombstones, self._past, beginning = set(load_tombstones(db)), self._load_past(db), Beginning.load(db)
            self._query = hash_value([query, event_names, self._past, *(scale or ())])
            saved = load_checkpoint(db, name, self._query) if name else None
        if saved and saved.state and (snapshot := SavedState.decode(saved.state)):
            self.state.restore(snapshot)
            self.state.forget(self._tombstones)
            beginning = Beginning([], saved.log_offset)
        elif name:
            with home.state.write() as db:
                hold_place(db, name, self._query, beginning.offset)
        self.offset, self._from_lake = beginning.offset, beginning.events(home.lake)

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

    def ratings_for(self, user_id: str, item_ids: Sequence[str]) -> list[float]:
        """Predicted, or none for a user whose ratings it lacks."""
        self.state.expire()
        if not ((model := self.model) and model.knows(user_id)):
            return []
        return list(model.predict_for(user_id, model.memory.items.number(pl.Series(item_ids)), self.state.moment))

    def is_outdated(self) -> bool:
        """Whether the past has changed since it began, so that only a fresh start can put it right."""
        with self._home.state.read() as db:
            return self._load_past(db) != self._past

    def checkpoint(self) -> Callable[[], bool]:
        """Copy the state, between batches. What is returned saves that copy, from any thread, unless it is refused."""
        with self._home.state.read() as db:
            if not is_news(db, self._name, self._query, self.offset):
                return lambda: True
            self._forget(set(load_tombstones(db)))
        snapshot, offset, forgotten = self.state.snapshot(), self.offset, frozenset(self._tombstones)

        def save() -> bool:
            checkpoint = Checkpoint(self._name, self._query, offset, snapshot.encode())
            with self._home.state.write() as db:
                return self._load_past(db) == self._past and save_checkpoint(db, checkpoint, forgotten)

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
