"""The notifier: it stores MagicRecs' triggers as notifications, each once, and posts them to a webhook."""

import asyncio
import json
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from more_itertools import chunked
from sqlalchemy import Connection, Row, func, select, tuple_

from suggestry.core.times import DAY
from suggestry.core.webhooks import NO_REPLY, post_json
from suggestry.graph.magic_recs import Trigger
from suggestry.recommend.live.eligibility import Filters
from suggestry.recommend.live.state import ITEM, LiveState, Target
from suggestry.recommend.responses import MOST_NAMED
from suggestry.recommend.rules.rulebook import rulebook_of
from suggestry.recommend.social_proof import public_actors
from suggestry.site.home import Home
from suggestry.storage.eventlog.tombstones import look_up_erased
from suggestry.storage.notices import NoticeSettings
from suggestry.storage.schema import notifications, progress
from suggestry.storage.state import insert_new, replace_row
from suggestry.storage.transactions import Transactions

SHOWN_DAYS = 30
_AT_A_TIME = 2_000
_PER_TURN = 20
_RETRY_SECONDS = 5
_COLUMNS = ("user_id", "kind", "target", "moment", "actors", "people", "delivered", "offset")

T = TypeVar("T")
Recipient = tuple[str, int, list[str]]
"""A user, how many of those whom they follow have acted, and the ones to name."""


class Notifier:
    """Stores and delivers notifications. It reads `LiveState` on the event loop only, never in a thread."""

    def __init__(self, home: Home) -> None:
        self._home, self._db, self._recording = home, Transactions(home.state), asyncio.Lock()
        self._trigger: Trigger[Target] | None = None
        self._pending: deque[tuple[int, list[int]]] = deque()
        """The rest of `_trigger`'s recipients. It gives them only once, so they are kept through a failure."""
        self._next_try = 0.0

    async def record(self, live: LiveState, now: float) -> None:
        """Store the notifications that are due. If it fails or is cancelled, the next call carries on."""
        window = live.release.settings.notifications.window_hours * 3600
        async with self._recording:
            while batch := list(islice(live.triggers, 100)):
                done = await self._db.read(notified_until)
                for offset, trigger in batch:
                    # Another worker may have been first, and what is old is no news.
                    if offset > done and now - trigger.moment <= window:
                        await self._notify(live, trigger, offset, now)
                    if live.triggers[0][1] is trigger:  # A full queue may have dropped it meanwhile.
                        live.triggers.popleft()
                await self._db.write(partial(_note_progress, offset=batch[-1][0]))

    async def deliver(self, live: LiveState, now: float) -> bool:
        """Post to the webhook some of what no worker has, and return whether there was any.

        Rows are claimed first, so a crash loses them and repeats none.
        """
        if time.monotonic() < self._next_try:
            return False
        rulebook = await rulebook_of(live, self._db)
        # Only what this worker has caught up with, since it must judge whether each still holds.
        waiting = select(notifications).filter_by(delivered=False).where(notifications.c.offset <= live.offset)
        if not await self._db.read(lambda db: db.execute(waiting.limit(1)).first()):
            return False
        url = self._settings.readers_webhook_url

        def claim(db: Connection) -> Sequence[Row[Any]]:
            _mark(db, rows := db.execute(waiting.limit(500 if url else 20_000)).all(), delivered=True)
            return rows

        rows = await self._db.write(claim)
        if not url:
            return True

        async def is_allowed(row: Row[Any]) -> bool:
            policy = await rulebook.policy(now, user_id=row.user_id)
            item = live.catalogue.number(row.target) if row.kind == ITEM else None
            return not policy or item is None or bool(policy.allowed[item])

        recent = [row async for row in _in_turns(rows) if now - row.moment < DAY and await is_allowed(row)]
        fresh = [found._asdict() async for row in _in_turns(recent) if (found := revalidate(live, row, now))]
        problem = await asyncio.to_thread(post_json, url, {"notifications": fresh}) if fresh else None
        if problem not in (None, NO_REPLY):
            await self._db.write(partial(_mark, rows=rows, delivered=False))
            self._next_try = time.monotonic() + _RETRY_SECONDS
            raise ConnectionError(f"The readers' webhook did not take notifications ({problem}).")
        return True

    def close(self) -> None:
        self._db.close()

    @cached_property
    def _settings(self) -> NoticeSettings:
        return self._home.section("notices", NoticeSettings)

    async def _notify(self, live: LiveState, trigger: Trigger[Target], offset: int, now: float) -> None:
        if trigger is not self._trigger:
            self._trigger, self._pending = trigger, deque(trigger.recipients())
        name, cap = live.people.user_id, live.release.settings.notifications.daily_cap
        insert = partial(_insert, target=trigger.target, offset=offset, cap=cap, now=now)
        while batch := list(islice(self._pending, _AT_A_TIME)):
            recipients = [
                (user_id, len(actors), [name(each) for each in actors[:MOST_NAMED]])
                async for user, actors in _in_turns(batch)
                if is_news(live, user_id := name(user), trigger.target, now)
            ]
            if recipients:
                await self._db.write(partial(insert, recipients=recipients))
            for _ in batch:
                self._pending.popleft()


async def _in_turns(values: Iterable[T]) -> AsyncIterator[T]:
    """Iterate, yielding to the event loop after every few values."""
    for few in chunked(values, _PER_TURN):
        for value in few:
            yield value
        await asyncio.sleep(0)


def _insert(db: Connection, recipients: list[Recipient], target: Target, offset: int, cap: int, now: float) -> None:
    erased = look_up_erased(db, (each for user_id, _, people in recipients for each in (user_id, *people)))
    user, user_ids = notifications.c.user_id, [user_id for user_id, _, _ in recipients]
    today = select(user).where(user.in_(user_ids), notifications.c.moment > now - DAY)
    capped = set(db.scalars(today.group_by(user).having(func.count() >= cap)))
    rows = [
        (user_id, *target, now, actors, json.dumps(people), False, offset)
        for user_id, actors, people in recipients
        if user_id not in capped and erased.isdisjoint([user_id, *people])
    ]
    insert_new(db, notifications, _COLUMNS, rows)


def _note_progress(db: Connection, offset: int) -> None:
    replace_row(db, progress, name="notifications", offset=max(notified_until(db), offset))


def notified_until(db: Connection) -> int:
    return db.scalar(select(progress.c.offset).filter_by(name="notifications")) or 0


def notifications_of(db: Connection, user_id: str, since: float) -> list[Row[Any]]:
    query = select(notifications).filter_by(user_id=user_id).where(notifications.c.moment > since)
    return list(db.execute(query.order_by(notifications.c.moment.desc(), notifications.c.target)))


def _mark(db: Connection, rows: Sequence[Row[Any]], *, delivered: bool) -> None:
    for keys in chunked(((row.user_id, row.kind, row.target) for row in rows), _AT_A_TIME):
        db.execute(
            notifications.update().where(tuple_(*notifications.primary_key).in_(keys)).values(delivered=delivered)
        )


class Notification(NamedTuple):
    user_id: str
    kind: str
    id: str
    actors: int
    people: list[str]
    acts: list[str]
    """The kinds of event: one that all of the actors made, or else each that any did. Empty if that is not known."""


def revalidate(live: LiveState, row: Row[Any], now: float) -> Notification | None:
    """The notification as it stands now. None if it is no longer news.

    It gains those who have acted since it was stored, and loses those who have withdrawn or been unfollowed.
    """
    if not is_news(live, row.user_id, (row.kind, row.target), now):
        return None
    people, item = live.people, live.catalogue.number(row.target) if row.kind == ITEM else None

    def follows(user_id: str, other_id: str) -> bool:
        user, other = people.number(user_id), people.number(other_id)
        return user is not None and other is not None and people.follows.has(user, other)

    acted = [each for each in row.people if (follows(each, row.target) if item is None else live.stands(each, item))]
    named = [each for each in acted if follows(row.user_id, each)]
    by_act = _actors_now(live, row, item)
    known = set[str]().union(*by_act.values())
    everyone = [*named, *sorted(known.difference(named))]
    actors = max(len(everyone), row.actors - len(row.people) + len(named))
    if actors < live.release.settings.notifications.people:
        return None
    common = [act for act, actors_of in by_act.items() if actors_of == known]
    acts = (sorted(common)[-1:] or sorted(by_act)) if len(known) == actors else []
    return Notification(row.user_id, row.kind, row.target, actors, everyone[:MOST_NAMED], acts)


def _actors_now(live: LiveState, row: Row[Any], item: int | None) -> dict[str, set[str]]:
    """By act, the people whom the notified user follows who have acted on the item or follow the account."""
    people = live.people
    if (user := people.number(row.user_id)) is None:
        return {}
    if item is not None:
        return public_actors(live, people.follows[user], [item]).get(0, {})
    account = people.number(row.target)
    both = [] if account is None else np.intersect1d(people.follows[user], people.followers[account]).tolist()
    return {"follow": set(map(people.user_id, both))}


def is_news(live: LiveState, user_id: str, target: Target, now: float) -> bool:
    """Whether the target is an item that a list could show the user, or someone else whom they do not follow."""
    kind, name = target
    if kind != ITEM:
        user, other = live.people.number(user_id), live.people.number(name)
        return user != other and user is not None and other is not None and not live.people.follows.has(user, other)
    if (item := live.catalogue.number(name)) is None:
        return False
    is_eligible = live.eligibility.mask(Filters(), now)[item]
    return bool(
        is_eligible and item not in live.seen_or_written(user_id, live.release.reader(user_id), live.users.get(user_id))
    )
