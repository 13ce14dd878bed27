"""Social proof: which of the people whom a reader follows have spoken for an item. Only public acts count."""

from collections import defaultdict

import numpy as np

from suggestry.activity.heat import NOBODY
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.data.kinds import INTEREST, PUBLIC_CODES
from suggestry.live.state import LiveState
from suggestry.recommend.request import Request
from suggestry.recommend.responses import MOST_NAMED, PageEntry, Reason

_PUBLIC = sum(1 << code for code in PUBLIC_CODES)
_DID = {"like": "liked", "share": "shared", "comment": "commented on"}
_MOST_FOLLOWED = 1_000


def add_social_proof(request: Request, items: list[int], entries: list[PageEntry]) -> None:
    """Where an item has any, it replaces the text of the entry's reason."""
    followed = NO_ITEMS if (user := request.user.number) == NOBODY else request.live.people.follows[user]
    if not (len(followed) and items):
        return
    for position, by_act in (request.from_graph(lambda: _actors(request.live, followed, items)) or {}).items():
        did, people = max(sorted(by_act.items()), key=lambda each: len(each[1]))
        text, entry = f"{people_you_follow(len(people))} {did} this", entries[position]
        entry.reason = Reason(entry.reason.source, text, sorted(people)[:MOST_NAMED])


def people_you_follow(count: int) -> str:
    return "Someone you follow" if count == 1 else f"{count:,} people you follow"


def _actors(live: LiveState, followed: Indices, items: list[int]) -> dict[int, dict[str, set[str]]]:
    """By an item's position and then by what they did, the followed users who have acted on it."""
    users, listed = np.array(followed[:_MOST_FOLLOWED]), np.array(items, np.int32)
    actors: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    if live.activity.may_have_acted_publicly(users, listed):
        found = live.activity.graph.view().social_proof(users, listed, _PUBLIC)
        for position, user, kind in zip(*(each.tolist() for each in found), strict=True):
            if live.stands(user_id := live.people.user_id(user), items[position], kind):
                actors[position][_DID[INTEREST[kind]]].add(user_id)
    return actors
