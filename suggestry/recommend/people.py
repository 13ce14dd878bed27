"""The lists of people: whom to follow, and similar users."""

import asyncio
from collections.abc import Iterable
from itertools import chain

from suggestry.data.tables import ANYONE
from suggestry.graph.live_graph import Side
from suggestry.models.reasons import explain
from suggestry.ranking.who_to_follow.sources import FEWEST_IN_COMMON
from suggestry.recommend.activity.pull import NOBODY
from suggestry.recommend.live.state import LiveState
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page, PageEntry, Reason, page_of

_SAMPLES = 1_000

_Suggested = tuple[int, str, str]
"""A user's number, the source, and the text for the reader."""


async def who_to_follow(request: Request) -> Page:
    """People to follow, with new followers first. For someone who followed nobody at the release, SALSA is run now."""
    people, user = request.live.people, request.user.number
    own: list[_Suggested] = []
    passed = set()
    if user != NOBODY:
        followers, passed = set(people.followers[user].tolist()), {user, *people.follows[user].tolist()}
        # Whoever was unfollowed since is not pressed on the user again.
        passed |= set(people.follows.released(user).tolist())
        own += _all(sorted(followers - set(people.followers.released(user).tolist())), "follow_back", "follows_you")
        own += _all((await _salsa_if_new(request, user))[1], "salsa", "circle_follows")
        own += [each for each in people.suggested(user) if each[1] != "follow_back" or each[0] in followers]
    own = [each for each in own if each[0] not in passed]
    for_anyone = (each for each in people.suggested(people.number(ANYONE) or 0) if each[0] not in passed)
    return page_of("who_to_follow", request.query, _entries(request, chain(own, for_anyone)), fallback=not own)


async def similar_users(request: Request) -> Page:
    """Users who are similar by whom they follow, and then those who are by what they have read lately."""
    live, user, found = request.live, request.user.number, []
    if user != NOBODY:
        hubs = (await _salsa_if_new(request, user))[0]
        by_follows = hubs or len(live.people.follows.released(user))
        reason = ("salsa", "in_circle") if by_follows else ("shared_reading", "reads_alike")
        found += _all(hubs or live.people.similar(user), *reason)
        found += _all(request.from_graph(lambda: _reading_alike(live, user)) or (), "live_graph", "reads_alike")
    entries = _entries(request, (each for each in found if each[0] != user))
    return page_of("similar_users", request.query, entries, fallback=request.degraded)


async def _salsa_if_new(request: Request, user: int) -> tuple[list[int], list[int]]:
    people = request.live.people
    if len(people.follows.released(user)) or not len(people.follows[user]):
        return [], []
    return await asyncio.to_thread(people.hubs_and_authorities, people.follows[user], people.user_id(user))


def _reading_alike(live: LiveState, user: int) -> list[int]:
    """Similar readers with several items in common. With just one, the list would say who has read that item."""
    graph = live.activity.graph.view()

    def read_by(reader: int) -> set[int]:
        return set(graph.edges_of(Side.USER, reader, _SAMPLES)[0].tolist())

    own, found = read_by(user), graph.similar(Side.USER, user, count=50, samples=2 * _SAMPLES, seed=user)
    return [other for other in found.vertices.tolist() if len(own & read_by(other)) >= FEWEST_IN_COMMON]


def _all(users: Iterable[int], source: str, reason: str) -> list[_Suggested]:
    return [(user, source, explain(reason, None)) for user in users]


def _entries(request: Request, suggestions: Iterable[_Suggested]) -> Iterable[PageEntry]:
    for user, source, text in suggestions:
        if (user_id := request.live.people.user_id(user)) and user_id not in request.query.exclude:
            yield PageEntry.of_person(user_id, Reason(source, text))
