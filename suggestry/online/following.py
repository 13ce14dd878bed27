"""The lists that come from the follow graph: whom to follow, similar users, and notifications."""

import asyncio
from collections.abc import Iterable
from itertools import chain

from suggestry.data.tables import ANYONE
from suggestry.models.reasons import explain
from suggestry.online.asks import Ask
from suggestry.online.lanes import people_you_follow, reading_alike
from suggestry.online.lists import Listing, Reason
from suggestry.online.live import ITEM
from suggestry.online.news import as_it_stands
from suggestry.online.notifying import SHOWN_DAYS, notifications_of
from suggestry.online.requests import Offer, Request, person_card
from suggestry.online.worker import Worker
from suggestry.ranking.rules import DAY

Suggestion = tuple[int, str, str]
"""A user's number, the source, and the text for the reader."""


async def who_to_follow(worker: Worker, ask: Ask) -> Listing:
    """New followers first. For someone who followed nobody at the release, SALSA is run now."""
    request = Request(worker, ask)
    people, user = request.live.people, request.user
    own: list[Suggestion] = []
    passed = set()
    if user is not None:
        followers, passed = people.followers[user].tolist(), {user, *people.follows[user].tolist()}
        # Whoever was unfollowed since is not pressed on the user again.
        passed |= set(people.follows.released(user).tolist())
        own += _all(
            sorted(set(followers) - set(people.followers.released(user).tolist())), "follow_back", "follows_you"
        )
        own += _all((await _salsa_if_new(request, user))[1], "salsa", "circle_follows")
        still = set(followers)
        own += [each for each in people.suggested(user) if each[1] != "follow_back" or each[0] in still]
    own = [each for each in own if each[0] not in passed]
    for_anyone = (each for each in people.suggested(people.number(ANYONE) or 0) if each[0] not in passed)
    return request.answer_with("who_to_follow", _offers(request, chain(own, for_anyone)), fallback=not own)


async def similar_users(worker: Worker, ask: Ask) -> Listing:
    """By whom they follow and then, from the live graph, by what they have read lately."""
    request = Request(worker, ask)
    live, user, found = request.live, request.user, []
    if user is not None:
        hubs = (await _salsa_if_new(request, user))[0]
        source = (
            ("salsa", "in_circle")
            if hubs or len(live.people.follows.released(user))
            else ("shared_reading", "reads_alike")
        )
        found += _all(hubs or live.people.similar(user), *source)
        found += _all(request.from_graph(lambda: reading_alike(live, user)) or (), "live_graph", "reads_alike")
    return request.answer_with("similar_users", _offers(request, (each for each in found if each[0] != user)))


async def _salsa_if_new(request: Request, user: int) -> tuple[list[int], list[int]]:
    people = request.live.people
    if len(people.follows.released(user)) or not len(people.follows[user]):
        return [], []
    return await asyncio.to_thread(people.hubs_and_authorities, people.follows[user], people.user_id(user))


def _all(users: Iterable[int], source: str, reason: str) -> list[Suggestion]:
    return [(user, source, explain(reason, None)) for user in users]


def _offers(request: Request, suggestions: Iterable[Suggestion]) -> Iterable[Offer]:
    for user, source, text in suggestions:
        if (user_id := request.live.people.user_id(user)) and user_id not in request.ask.exclude:
            yield Offer(user_id, person_card(user_id), Reason(source, text), is_person=True)


async def notifications(worker: Worker, ask: Ask) -> Listing:
    """The last 30 days', newest first, less those that are no longer news."""
    request, user_id = Request(worker, ask), ask.user_id or ANYONE
    live = request.live
    async with worker.transactions.deadline():
        await worker.notifier.record(live, request.now)
        rows = await worker.transactions.read(lambda db: notifications_of(db, user_id, request.now - SHOWN_DAYS * DAY))

    def offers() -> Iterable[Offer]:
        for found in filter(None, (as_it_stands(live, row, request.now) for row in rows)):
            item = live.catalogue.number(found.id) if found.kind == ITEM else None
            did = "started following them" if item is None else "liked, shared or commented on this"
            card = person_card(found.id) if item is None else live.catalogue.id_and_card(item)[1]
            reason = Reason("magic_recs", f"{people_you_follow(found.actors)} {did}", found.people)
            yield Offer(found.id, card, reason, is_person=item is None)

    return request.answer_with("notifications", offers())
