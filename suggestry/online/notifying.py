"""MagicRecs' triggers become rows of the state database, each once, whichever worker gets there first."""

import json
import logging
import threading
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import httpx
from sqlalchemy import Connection, Row, select, tuple_

from suggestry.home import Home
from suggestry.online.live import ITEM, Live, Target
from suggestry.ranking.rules import DAY
from suggestry.social.magic import Trigger
from suggestry.storage.schema import notifications, progress
from suggestry.storage.state import replace_row

_AT_A_TIME = 2_000
_MOST_NAMED = 3
_RETRY_SECONDS = 5
_INSERT = """
INSERT OR IGNORE INTO notifications (user_id, kind, target, moment, actors, people, delivered)
SELECT json_extract(value, '$[0]') AS told, :kind, :target, :now,
    json_extract(value, '$[1]'), json_extract(value, '$[2]'), 0
FROM json_each(:rows)
WHERE (SELECT count(*) FROM notifications WHERE user_id = told AND moment > :now - :day) < :cap
"""

logger = logging.getLogger(__name__)


class Notifier:
    """Runs beside the event loop. It only reads `Live`, where nothing that it looks at is ever removed."""

    def __init__(self, home: Home) -> None:
        self._home, self._recording = home, threading.Lock()
        self._next_try = 0.0

    def record(self, live: Live, now: float) -> None:
        with self._recording:
            while live.triggers:
                offset, trigger = live.triggers[0]
                settings = live.release.settings.notifications
                with self._home.state.read() as db:
                    done = db.scalar(select(progress.c.offset).filter_by(name="notifications")) or 0
                # What a restart or a rollback replays has been dealt with, and what is old is no news.
                if offset > done and now - trigger.moment <= settings.window_hours * 3600:
                    self._write(live, trigger, offset, now)
                live.triggers.popleft()

    def deliver(self, live: Live, now: float) -> None:
        """Post to the webhook what no worker has. Rows are claimed first, so a crash loses them and repeats none."""
        if time.monotonic() < self._next_try:
            return
        waiting = select(notifications).filter_by(delivered=False).limit(500)
        with self._home.state.read() as db:
            if not db.execute(waiting).first():
                return
        url = self._home.settings.notices.readers_webhook_url
        with self._home.state.write() as db:
            rows = db.execute(waiting if url else waiting.limit(20_000)).all()
            _mark(db, rows, delivered=True)
        fresh = [
            row for row in rows if now - row.moment < DAY and is_news(live, row.user_id, (row.kind, row.target), now)
        ]
        if url and fresh and (problem := _post(str(url.get_secret_value()), fresh)):
            with self._home.state.write() as db:
                _mark(db, fresh, delivered=False)
            self._next_try = time.monotonic() + _RETRY_SECONDS
            raise ConnectionError(f"The readers' webhook did not take notifications ({problem}).")

    def _write(self, live: Live, trigger: Trigger[Target], offset: int, now: float) -> None:
        def told() -> Iterator[tuple[str, int, list[str]]]:
            for user, actors in trigger.recipients():
                if is_news(live, user_id := live.people.user_id(user), trigger.target, now):
                    yield user_id, len(actors), [live.people.user_id(each) for each in actors[:_MOST_NAMED]]

        rows, (kind, target) = told(), trigger.target
        values = {
            "kind": kind,
            "target": target,
            "now": now,
            "day": DAY,
            "cap": live.release.settings.notifications.daily_cap,
        }
        while batch := list(islice(rows, _AT_A_TIME)):
            with self._home.state.write() as db:
                db.exec_driver_sql(_INSERT, values | {"rows": json.dumps(batch)})
        with self._home.state.write() as db:
            done = db.scalar(select(progress.c.offset).filter_by(name="notifications")) or 0
            replace_row(db, progress, name="notifications", offset=max(done, offset))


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


def _post(url: str, rows: list[Row[Any]]) -> str | None:
    """What went wrong, without the URL, which is a secret."""
    body = [
        {"user_id": row.user_id, "kind": row.kind, "id": row.target, "count": row.actors, "people": row.people}
        for row in rows
    ]
    try:
        reply = httpx.post(url, json={"notifications": body})
    except httpx.HTTPError as error:
        return type(error).__name__
    return None if reply.is_success else f"status {reply.status_code}"
