"""Tell a retry from a change of mind: of save, remove and save, the last equals the first but is no retry of it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from sqlalchemy import Connection, LargeBinary, func, select

from suggestry.data.kinds import ENDORSEMENTS, UNDISMISS, WITHDRAWALS
from suggestry.storage.eventlog.entries import Event, decode_entry, encode_entry
from suggestry.storage.schema import log

Pair = tuple[str, str | None]
"""A user and an item."""
Stance = str | float | None
KindsByName = Mapping[str, str]

_INSTANT = 10_000
"""Microseconds. An event may be stamped later than its receipt, to keep its order, by up to about this."""


def stance(event: Event, kinds: KindsByName) -> Stance:
    """What an event says of its item: for, against, undone, or a rating. None if it gives no opinion."""
    kind = kinds.get(event.event.lower())
    if kind in WITHDRAWALS:
        return "against"
    if kind == UNDISMISS:
        return "undone"
    if kind == "rate" and event.rating is not None:
        return event.rating
    return "for" if kind in ENDORSEMENTS else None


def start_of_instant(db: Connection, now: int) -> int:
    """The offset from which the log's entries were received no earlier than about now, in epoch microseconds."""
    older = select(log.c.id).where(log.c.received < now - _INSTANT).order_by(log.c.id.desc())
    return (db.scalar(older.limit(1)) or 0) + 1


def opinions_since(db: Connection, offset: int, pairs: Collection[Pair], kinds: KindsByName) -> dict[Pair, list[Event]]:
    """The opinions of these users on these items, in the log's order."""
    # An encoded event starts with its user and item, so the database can pass over other people's.
    starts = [encode_entry(Event(*pair, "", 0)).rpartition(b',"event":')[0] for pair in pairs]
    size = min(map(len, starts))
    theirs = func.substr(log.c.entry, 1, size, type_=LargeBinary).in_({start[:size] for start in starts})
    found = defaultdict(list)
    for entry in map(
        decode_entry, db.scalars(select(log.c.entry).where(log.c.id >= offset, theirs).order_by(log.c.id))
    ):
        if isinstance(entry, Event) and stance(entry, kinds) is not None:
            found[entry.user_id, entry.item_id].append(entry)
    return found


def find_retries(
    before: Sequence[Event], posted: Sequence[Event], known: Sequence[bool], kinds: KindsByName
) -> list[bool]:
    """Which of one user's `posted` opinions on one item are retries. An equal of each `known` one has been stored.

    A run is a stretch of opinions with one stance. A post may begin by repeating the runs with which `before` ends,
    and an opinion may be repeated within its run. Anything else is new.
    """
    old, new = [(view, set(run)) for view, run in _runs(before, kinds)], _runs(posted, kinds)
    repeated = {_content(event, kinds) for event, is_known in zip(posted, known, strict=True) if is_known}

    def continues(size: int) -> bool:
        """Whether the post's first runs are the last ones stored. It may add to the very last."""
        return all(
            new_stance == old_stance and (number == size or (stored & repeated).issuperset(run))
            for number, ((old_stance, stored), (new_stance, run)) in enumerate(zip(old[-size:], new, strict=False), 1)
        )

    overlap = next(filter(continues, range(min(len(old), len(new)), 0, -1)), 0)
    retries = []
    for number, (_, run) in enumerate(new):
        known_in_run = old[number - overlap][1] & repeated if number < overlap else set()
        for opinion in run:
            retries.append(opinion in known_in_run)
            known_in_run.add(opinion)
    return retries


def _runs(events: Sequence[Event], kinds: KindsByName) -> list[tuple[Stance, list[object]]]:
    groups = groupby(events, lambda each: stance(each, kinds))
    return [(view, [_content(each, kinds) for each in run]) for view, run in groups]


def _content(event: Event, kinds: KindsByName) -> object:
    return kinds[event.event.lower()], event.rating, event.trace_token, event.event_id
