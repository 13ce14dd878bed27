"""The side of the newsfeed: what those whom a reader follows are up to, and whom else to follow."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from suggestry.clients.claims import Showing
from suggestry.online import following
from suggestry.online.asks import Ask
from suggestry.online.lists import Listing, ListOf
from suggestry.online.worker import Worker

_NOTIFICATIONS, _PEOPLE = 3, 4


@dataclass(frozen=True)
class Mention:
    name: str
    reason: str
    showing: Showing | None
    """For an item. A person has none, and their name is their id."""


@dataclass(frozen=True)
class Network:
    notifications: list[Mention]
    to_follow: list[Mention]

    @classmethod
    async def of(cls, worker: Worker, ask: Ask) -> Self:
        notified = await following.notifications(worker, replace(ask, limit=_NOTIFICATIONS))
        suggested = await following.who_to_follow(worker, replace(ask, limit=_PEOPLE))
        return cls(_mentions(notified, ask), _mentions(suggested, ask))


def _mentions(found: Listing, ask: Ask) -> list[Mention]:
    assert ask.user_id
    mentions = []
    for entry in msgspec.json.decode(msgspec.json.encode(found), type=ListOf[dict[str, Any]]).recommendations:
        card, showing = entry.resource, Showing(ask.user_id, found.trace_token, ask.client, ask.device)
        of_item = msgspec.structs.replace(showing, item_id=card["id"]) if "title" in card else None
        mentions.append(Mention(card.get("title") or card["id"], entry.reason.text, of_item))
    return mentions
