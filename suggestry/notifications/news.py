"""Whether a notification is still worth giving, and whom it may name."""

from typing import Any, NamedTuple

from sqlalchemy import Row

from suggestry.live.eligibility import Filters
from suggestry.live.state import ITEM, LiveState, Target


class Notification(NamedTuple):
    user_id: str
    kind: str
    id: str
    actors: int
    people: list[str]


def as_it_stands(live: LiveState, row: Row[Any], now: float) -> Notification | None:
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


def is_news(live: LiveState, user_id: str, target: Target, now: float) -> bool:
    """An item that a list could show the user, or someone else whom they do not follow."""
    kind, name = target
    if kind != ITEM:
        user, other = live.people.number(user_id), live.people.number(name)
        return user != other and user is not None and other is not None and not live.people.follows.has(user, other)
    if (item := live.catalogue.number(name)) is None:
        return False
    is_eligible = live.eligibility.mask(Filters(), now)[item]
    return bool(is_eligible and item not in live.seen_or_written(user_id, live.release.reader(user_id)))
