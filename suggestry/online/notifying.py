"""MagicRecs' triggers become rows of the state database, each once, whichever worker gets there first."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import httpx
from sqlalchemy import Connection, Row, func, select, tuple_

from suggestry.erasure.marks import look_up_erased
from suggestry.home import Home
from suggestry.online.live import ITEM, Live, Target
from suggestry.ranking.rules import DAY
from suggestry.social.magic import Trigger
from suggestry.storage.schema import notifications, progress
from suggestry.storage.state import insert_new, replace_row

SHOWN_DAYS = 30
_AT_A_TIME = 2_000
_MOST_NAMED = 3
_RETRY_SECONDS = 5
_COLUMNS = ("user_id", "kind", "target", "moment", "actors", "people", "delivered", "offset")

logger = logging.getLogger(__name__)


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
        url = self._home.settings.notices.readers_webhook_url
        with self._home.state.write() as db:
            rows = db.execute(waiting if url else waiting.limit(20_000)).all()
            _mark(db, rows, delivered=True)
        fresh = [found for row in rows if url and now - row.moment < DAY and (found := as_it_stands(live, row, now))]
        if url and fresh and (problem := _post(str(url.get_secret_value()), fresh)):
            with self._home.state.write() as db:
                _mark(db, rows, delivered=False)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            raise ConnectionError(f"The readers' webhook did not take notifications ({problem}).")

    def _write(self, live: Live, trigger: Trigger[Target], offset: int, now: float) -> None:
        def told() -> Iterator[tuple[str, int, list[str]]]:
            for user, actors in trigger.recipients():
                if is_news(live, user_id := live.people.user_id(user), trigger.target, now):
                    yield user_id, len(actors), [live.people.user_id(each) for each in actors[:_MOST_NAMED]]

        found, cap = told(), live.release.settings.notifications.daily_cap
        while batch := list(islice(found, _AT_A_TIME)):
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


class Notification(NamedTuple):
    user_id: str
    kind: str
    id: str
    actors: int
    people: list[str]


def as_it_stands(live: Live, row: Row[Any], now: float) -> Notification | None:
    """Without the named people who have taken their act back or been unfollowed. None if it is no longer news."""
    if not is_news(live, row.user_id, (row.kind, row.target), now):
        return None
    people, item = live.people, live.catalogue.number(row.target) if row.kind == ITEM else None

    def follows(user_id: str, other_id: str) -> bool:
        user, other = people.number(user_id), people.number(other_id)
        return user is not None and other is not None and people.follows.has(user, other)

    acted = [each for each in row.people if (follows(each, row.target) if item is None else live.stands(each, item))]
    named = [each for each in acted if follows(row.user_id, each)]
    actors = row.actors - len(row.people) + len(named)
    enough = actors >= live.release.settings.notifications.people
    return Notification(row.user_id, row.kind, row.target, actors, named) if enough else None


def is_news(live: Live, user_id: str, target: Target, now: float) -> bool:
    """Not an item that is hidden, read, the user's own or unpublished, nor the user or someone they follow."""
    kind, name = target
    if kind != ITEM:
        user, other = live.people.number(user_id), live.people.number(name)
        return user != other and user is not None and other is not None and not live.people.follows.has(user, other)
    if (item := live.catalogue.number(name)) is None:
        return False
    facts, reader, lately = live.catalogue.facts, live.release.reader(user_id), live.users.get(user_id)
    theirs = item in reader.seen or item in reader.own or item in live.catalogue.written_by.get(user_id, ())
    return bool(facts.recommendable[item]) and not (
        facts.published[item] > now or theirs or (lately and item in lately.seen)
    )


def notifications_of(db: Connection, user_id: str, since: float) -> list[Row[Any]]:
    query = select(notifications).filter_by(user_id=user_id).where(notifications.c.moment > since)
    return list(db.execute(query.order_by(notifications.c.moment.desc(), notifications.c.target)))


def _mark(db: Connection, rows: Any, *, delivered: bool) -> None:
    key = tuple_(*notifications.primary_key)
    for start in range(0, len(rows), _AT_A_TIME):
        keys = [(row.user_id, row.kind, row.target) for row in rows[start : start + _AT_A_TIME]]
        db.execute(notifications.update().where(key.in_(keys)).values(delivered=delivered))


def _post(url: str, found: list[Notification]) -> str | None:
    """What went wrong, without the URL, which is a secret."""
    body = [each._asdict() for each in found]
    try:
        reply = httpx.post(url, json={"notifications": body})
    except httpx.ReadTimeout:  # It has the post, and is slow.
        return None
    except httpx.HTTPError as error:
        return type(error).__name__
    return None if reply.is_success else f"status {reply.status_code}"
