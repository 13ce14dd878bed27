"""A user's notifications, as a list."""

from collections.abc import Iterable

from suggestry.core.times import DAY
from suggestry.data.tables import ANYONE
from suggestry.recommend.live.state import ITEM
from suggestry.recommend.request import Request
from suggestry.recommend.responses import Page, PageEntry, Reason, page_of
from suggestry.recommend.social_proof import PAST_TENSE, people_you_follow
from suggestry.storage.transactions import Transactions
from suggestry.stream.notifications.notifier import SHOWN_DAYS, notifications_of, revalidate


async def notified(request: Request, database: Transactions) -> Page:
    """The user's notifications of the last 30 days, newest first, less what is no longer news or breaks a rule."""
    live, user_id = request.live, request.query.user_id or ANYONE
    rows = await database.read(lambda db: notifications_of(db, user_id, request.now - SHOWN_DAYS * DAY))
    policy, cursor = request.policy, request.query.cursor
    served = live.catalogue.with_keys(cursor.served) if cursor else set()
    tally = policy.tally(served) if policy else None

    def entries() -> Iterable[PageEntry]:
        for found in filter(None, (revalidate(live, row, request.now) for row in rows)):
            item = live.catalogue.number(found.id) if found.kind == ITEM else None
            did = "started following them" if item is None else f"{_either(found.acts)} this"
            reason = Reason("magic_recs", f"{people_you_follow(found.actors)} {did}", found.people)
            if item is None:
                yield PageEntry.of_person(found.id, reason)
            elif item not in served and (not policy or policy.allowed[item]) and (not tally or tally.admit(item)):
                yield PageEntry(found.id, live.catalogue.id_and_card(item)[1], reason)

    return page_of("notifications", request.query, entries())


def _either(acts: list[str]) -> str:
    """Some acts on an item, in words. With none, it could be any.

    >>> _either(["share"]), _either(["comment", "like"]), _either([])
    ('shared', 'liked or commented on', 'liked, shared or commented on')
    """
    *others, last = (did for act, did in PAST_TENSE.items() if act in acts or not acts)
    return f"{', '.join(others)} or {last}" if others else last
