"""The side of the newsfeed: what those whom a reader follows are up to, and whom else to follow."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec

from suggestry.clients.claims import Showing
from suggestry.recommend import people
from suggestry.recommend.query import Query
from suggestry.recommend.responses import ListOf, ServedList
from suggestry.service.lists import notifications, serve
from suggestry.service.worker import Worker

_NOTIFICATIONS, _PEOPLE = 3, 4


@dataclass(frozen=True)
class Mention:
    name: str
    reason: str
    showing: Showing | None
    """For an item. A person has none, and their name is their id."""


@dataclass(frozen=True)
class Sidebar:
    notifications: list[Mention]
    to_follow: list[Mention]

    @classmethod
    async def of(cls, worker: Worker, query: Query) -> Self:
        notified = await serve(worker, notifications(worker), replace(query, limit=_NOTIFICATIONS))
        suggested = await serve(worker, people.who_to_follow, replace(query, limit=_PEOPLE))
        return cls(_mentions(notified, query), _mentions(suggested, query))


def _mentions(found: ServedList, query: Query) -> list[Mention]:
    assert query.user_id
    mentions = []
    for entry in msgspec.json.decode(msgspec.json.encode(found), type=ListOf[dict[str, Any]]).recommendations:
        card, showing = entry.resource, Showing(query.user_id, found.trace_token, query.client, query.device)
        of_item = msgspec.structs.replace(showing, item_id=card["id"]) if "title" in card else None
        mentions.append(Mention(card.get("title") or card["id"], entry.reason.text, of_item))
    return mentions
