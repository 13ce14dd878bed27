"""MagicRecs' triggers become rows of the state database, each once, whichever worker gets there first."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, func, select, tuple_

from suggestry.chunks import in_chunks
from suggestry.erasure.marks import look_up_erased
from suggestry.home import Home
from suggestry.notices import NoticeSettings
from suggestry.online.lists import MOST_NAMED
from suggestry.online.live import Live, Target
from suggestry.online.news import as_it_stands, is_news
from suggestry.ranking.rules import DAY
from suggestry.social.magic import Trigger
from suggestry.storage.schema import notifications, progress
from suggestry.storage.state import insert_new, replace_row
from suggestry.webhooks import NO_REPLY, post_json

SHOWN_DAYS = 30
_AT_A_TIME = 2_000
_RETRY_SECONDS = 5
_COLUMNS = ("user_id", "kind", "target", "moment", "actors", "people", "delivered", "offset")


class Notifier:
    """Runs beside the event loop. It only reads `Live`, where nothing that it looks at is ever removed."""

    def __init__(self, home: Home) -> None:
        self._home, self._recording = home, threading.Lock()
        self._next_try = 0.0

    def record(self, live: Live, now: float) -> None:
        with self._recording:
            while batch := [live.triggers.popleft() for _ in range(min(len(live.triggers), 100))]:
                try:
                    self._record(live, batch, now)
                except Exception:
                    live.triggers.extendleft(reversed(batch))
                    raise

    def _record(self, live: Live, batch: list[tuple[int, Trigger[Target]]], now: float) -> None:
        with self._home.state.read() as db:
            done = notified_until(db)
        for offset, trigger in batch:
            # Another worker may have been first, and what is old is no news.
            if offset > done and now - trigger.moment <= live.release.settings.notifications.window_hours * 3600:
                self._write(live, trigger, offset, now)
        with self._home.state.write() as db:
            replace_row(db, progress, name="notifications", offset=max(notified_until(db), batch[-1][0]))

    def deliver(self, live: Live, now: float) -> None:
        """Post to the webhook what no worker has. Rows are claimed first, so a crash loses them and repeats none."""
        if time.monotonic() < self._next_try:
            return
        # Only what this worker has caught up with, since it must judge whether each still holds.
        waiting = (
            select(notifications).filter_by(delivered=False).where(notifications.c.offset <= live.offset).limit(500)
        )
        with self._home.state.read() as db:
            if not db.execute(waiting).first():
                return
        url = self._settings.readers_webhook_url
        with self._home.state.write() as db:
            rows = db.execute(waiting if url else waiting.limit(20_000)).all()
            _mark(db, rows, delivered=True)
        fresh = [found for row in rows if url and now - row.moment < DAY and (found := as_it_stands(live, row, now))]
        problem = post_json(url, {"notifications": [each._asdict() for each in fresh]}) if url and fresh else None
        if problem not in (None, NO_REPLY):
            with self._home.state.write() as db:
                _mark(db, rows, delivered=False)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            raise ConnectionError(f"The readers' webhook did not take notifications ({problem}).")

    @cached_property
    def _settings(self) -> NoticeSettings:
        return self._home.section("notices", NoticeSettings)

    def _write(self, live: Live, trigger: Trigger[Target], offset: int, now: float) -> None:
        def told() -> Iterator[tuple[str, int, list[str]]]:
            for user, actors in trigger.recipients():
                if is_news(live, user_id := live.people.user_id(user), trigger.target, now):
                    yield user_id, len(actors), [live.people.user_id(each) for each in actors[:MOST_NAMED]]

        cap = live.release.settings.notifications.daily_cap
        for batch in in_chunks(told(), _AT_A_TIME):
            with self._home.state.write() as db:
                erased = look_up_erased(db, (each for user_id, _, people in batch for each in (user_id, *people)))
                capped = _at_their_cap(db, [user_id for user_id, _, _ in batch], cap, now)
                rows = [
                    (user_id, *trigger.target, now, actors, json.dumps(people), False, offset)
                    for user_id, actors, people in batch
                    if user_id not in capped and erased.isdisjoint([user_id, *people])
                ]
                insert_new(db, notifications, _COLUMNS, rows)


def _at_their_cap(db: Connection, user_ids: list[str], cap: int, now: float) -> set[str]:
    user = notifications.c.user_id
    today = select(user).where(user.in_(user_ids), notifications.c.moment > now - DAY)
    return set(db.scalars(today.group_by(user).having(func.count() >= cap)))


def notified_until(db: Connection) -> int:
    return db.scalar(select(progress.c.offset).filter_by(name="notifications")) or 0


def notifications_of(db: Connection, user_id: str, since: float) -> list[Row[Any]]:
    query = select(notifications).filter_by(user_id=user_id).where(notifications.c.moment > since)
    return list(db.execute(query.order_by(notifications.c.moment.desc(), notifications.c.target)))


def _mark(db: Connection, rows: Sequence[Row[Any]], *, delivered: bool) -> None:
    for keys in in_chunks(((row.user_id, row.kind, row.target) for row in rows), _AT_A_TIME):
        db.execute(
            notifications.update().where(tuple_(*notifications.primary_key).in_(keys)).values(delivered=delivered)
        )
