"""Social proof: which of the people whom a reader follows have spoken for an item. Only public acts count."""

import numpy as np

from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.data.kinds import INTEREST, PUBLIC_CODES
from suggestry.recommend.activity.pull import NOBODY
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.request import Request
from suggestry.recommend.responses import MOST_NAMED, PageEntry, Reason

_PUBLIC = sum(1 << code for code in PUBLIC_CODES)
PAST_TENSE = {"like": "liked", "share": "shared", "comment": "commented on"}
_MOST_FOLLOWED = 1_000


def add_social_proof(request: Request, items: list[int], entries: list[PageEntry]) -> None:
    """Where an item has any, it replaces the text of the entry's reason."""
    followed = NO_ITEMS if (user := request.user.number) == NOBODY else request.live.people.follows[user]
    if not (len(followed) and items and (actors := request.from_graph(public_actors, request.live, followed, items))):
        return
    for position, by_act in actors.items():
        act, people = max(sorted(by_act.items()), key=lambda each: len(each[1]))
        text, entry = f"{people_you_follow(len(people))} {PAST_TENSE[act]} this", entries[position]
        entry.reason = Reason(entry.reason.source, text, sorted(people)[:MOST_NAMED])


def people_you_follow(count: int) -> str:
    return "Someone you follow" if count == 1 else f"{count:,} people you follow"


def public_actors(live: LiveState, followed: Indices, items: list[int]) -> dict[int, dict[str, set[str]]]:
    """By an item's position and then by the kind of event, the followed users who have acted on it."""
    listed = np.array(items, np.int32)
    actors: dict[int, dict[str, set[str]]] = {}
    if len(users := live.activity.may_have_acted_publicly(followed[:_MOST_FOLLOWED].copy(), listed)):
        for position, user, kind in live.activity.graph.view().social_proof(users, listed, _PUBLIC):
            if live.stands(user_id := live.people.user_id(user), items[position], kind):
                actors.setdefault(position, {}).setdefault(INTEREST[kind], set()).add(user_id)
    return actors
