"""What the live graph adds to lists: walks, what is hot, and social proof."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from suggestry.data.kinds import INTEREST, PUBLIC_CODES
from suggestry.graph.live_graph import Found, Side
from suggestry.models.reasons import explain
from suggestry.online.lists import MOST_NAMED
from suggestry.online.live import Live
from suggestry.online.picks import NOTHING, Picks, Reason, subset
from suggestry.ranking.facts import Mask, Numbers
from suggestry.releases.release import Indices
from suggestry.social.pulse import interleave
from suggestry.social.settings import FEWEST_IN_COMMON, Shares

_PUBLIC = sum(1 << code for code in PUBLIC_CODES)
_DID = {"like": "liked", "share": "shared", "comment": "commented on"}
_MOST_FOLLOWED = 1_000
_SAMPLES, _STEPS_WHEN_IDLE = 1_000, 250


def walked(live: Live, liked: Sequence[int], now: float, seed: int, *, active: bool) -> Picks:
    """For a user who has done nothing since the release, it can only add what others have read since."""
    if not liked or not (active or live.pulse.is_live(np.array(liked, np.int32)).any()):
        return NOTHING
    found = live.pulse.walk(liked, now, seed) if active else live.pulse.walk(liked, now, seed, _STEPS_WHEN_IDLE)
    picks = Picks(found.vertices, found.scores, lambda position: _read_together(live, int(found.via[position]), liked))
    return picks if active else subset(picks, live.pulse.is_live(picks.items))


def hot(live: Live, now: float) -> Picks:
    items = live.pulse.hot(now)
    return Picks(items, np.ones(len(items)), lambda _: ("live_popular", explain("hot", None)))


def read_alongside(live: Live, item: int) -> Picks:
    """By cosine, if the item has been read since the release."""
    if not live.pulse.is_live(np.array([item], np.int32))[0]:
        return NOTHING
    found: Found = live.pulse.graph.view().similar(Side.ITEM, item, count=60, samples=_SAMPLES, seed=item)
    return Picks(found.vertices, found.scores, lambda _: _read_together(live, item, [item]))


def reading_alike(live: Live, user: int) -> list[int]:
    """By cosine, among those with several items in common. With just one, the list would say who has read that item."""
    graph = live.pulse.graph.view()

    def read_by(reader: int) -> set[int]:
        return set(graph.edges_of(Side.USER, reader, _SAMPLES)[0].tolist())

    own, found = read_by(user), graph.similar(Side.USER, user, count=50, samples=2 * _SAMPLES, seed=user)
    return [other for other in found.vertices.tolist() if len(own & read_by(other)) >= FEWEST_IN_COMMON]


def mixed(
    live: Live, released: Picks, walk: Picks, hot: Picks, shares: Shares, allowed: Callable[[Numbers], Mask]
) -> Picks:
    """Each lane gets its share of what can be shown. A live pick takes the score of the release's item above it."""
    if not len(walk.items) + len(hot.items):
        return released
    lanes, sizes = (released, walk, hot), [len(lane.items) for lane in (released, walk, hot)]
    items = np.concatenate([lane.items for lane in lanes])
    kept = np.flatnonzero(allowed(items))
    in_release, from_graph = np.split(kept, [kept.searchsorted(sizes[0])])
    kept = np.concatenate([in_release, from_graph[live.pulse.is_fair(items[from_graph])]])
    first_walk, first_hot = kept.searchsorted([sizes[0], sizes[0] + sizes[1]]).tolist()
    origin = kept[interleave(first_walk, first_hot - first_walk, len(kept) - first_hot, shares)]
    if sizes[0]:
        scores = released.scores[np.maximum.accumulate(origin * (origin < sizes[0]))]
    else:
        scores = 1 / np.arange(1, len(origin) + 1)

    def reason(position: int) -> Reason:
        place = int(origin[position])
        for lane, size in zip(lanes, sizes, strict=True):
            if place < size:
                return lane.reason(place)
            place -= size
        raise IndexError(position)

    return Picks(items[origin], scores, reason)


def social_proof(live: Live, followed: Indices, items: list[int]) -> dict[int, tuple[str, list[str]]]:
    """For the items that have any: a sentence, and some of the followed users who acted. Only public acts count."""
    users, listed = np.array(followed[:_MOST_FOLLOWED]), np.array(items, np.int32)
    if not live.pulse.may_have_acted_publicly(users, listed):
        return {}
    found = live.pulse.graph.view().social_proof(users, listed, _PUBLIC)
    actors: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for position, user, kind in zip(*(each.tolist() for each in found), strict=True):
        user_id, item = live.people.user_id(user), items[position]
        if live.stands(user_id, item, kind):
            actors[item][_DID[INTEREST[kind]]].add(user_id)
    proofs = {}
    for item, by_act in actors.items():
        did, people = max(sorted(by_act.items()), key=lambda each: len(each[1]))
        proofs[item] = (f"{people_you_follow(len(people))} {did} this", sorted(people)[:MOST_NAMED])
    return proofs


def people_you_follow(count: int) -> str:
    return "Someone you follow" if count == 1 else f"{count:,} people you follow"


def _read_together(live: Live, via: int, liked: Sequence[int]) -> Reason:
    if via in liked:
        return "live_graph", explain("read_together", live.catalogue.quotable_title(via))
    return "live_graph", explain("nearby", None)
