"""Take users out of the state database.

Each table is read once, however many the users, and outside any write, so that posts are not held up.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Executable, Row, bindparam, select

from suggestry.storage.bulk import among
from suggestry.storage.eventlog.entries import Entry, Event, decode_entry, encode_entry, users_in, without_users
from suggestry.storage.eventlog.expired_traces import pack, unpack
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, Trace, anonymous, users_in_trace
from suggestry.storage.schema import BY_READER, expired_traces, log, notifications, traces
from suggestry.storage.site import note_rewrite
from suggestry.storage.state import State

_ROWS_AT_A_TIME = 20_000


def scrub_tables(state: State, user_ids: Collection[str], suggested: set[tuple[str, str]]) -> None:
    """Delete or anonymise the users' rows. `suggested` is from `feedback.suggestions_of`."""
    erased = set(user_ids)
    _scrub_log(state, erased, suggested)
    # In this order, since a trace may expire at any moment.
    _scrub_traces(state, erased)
    _scrub_expired_traces(state, erased)
    _scrub_notifications(state, erased)
    with state.write() as db:
        for table in (notifications, *BY_READER):
            for is_theirs in among(table.c.user_id, erased):
                db.execute(table.delete().where(is_theirs))


def _scrub_log(state: State, user_ids: set[str], suggested: set[tuple[str, str]]) -> None:
    def is_feedback_on_them(entry: Entry) -> bool:
        return isinstance(entry, Event) and (entry.trace_token, entry.item_id) in suggested

    with state.read() as db:
        entries = ((offset, decode_entry(entry)) for offset, entry in _stream(db, select(log.c.id, log.c.entry)))
        left = {
            at: None if is_feedback_on_them(entry) else without_users(entry, user_ids)
            for at, entry in entries
            if is_feedback_on_them(entry) or not user_ids.isdisjoint(users_in(entry))
        }
    with state.write() as db:
        for is_theirs in among(log.c.id, (offset for offset, entry in left.items() if not entry)):
            db.execute(log.delete().where(is_theirs))
        if changed := [{"offset": offset, "entry": encode_entry(entry)} for offset, entry in left.items() if entry]:
            db.execute(log.update().where(log.c.id == bindparam("offset")), changed)
        note_rewrite(db)


def _scrub_traces(state: State, user_ids: set[str]) -> None:
    """Anonymise the users' traces. They are not deleted, so that past click rates stay the same."""
    with state.read() as db:
        conditions = (traces.c.route.in_(NAMING_PEOPLE), *among(traces.c.user_id, user_ids))
        found = (Trace(*row) for condition in conditions for row in _stream(db, select(traces).where(condition)))
        naming = [anonymous(each, user_ids) for each in found if not user_ids.isdisjoint(users_in_trace(each))]
    with state.write() as db:
        if changed := [{"trace": each.id, "user_id": each.user_id, "served": each.served} for each in naming]:
            db.execute(traces.update().where(traces.c.id == bindparam("trace")), changed)


def _scrub_expired_traces(state: State, user_ids: set[str]) -> None:
    changed = {}
    with state.read() as db:
        for row in db.execute(select(expired_traces).execution_options(yield_per=10)):
            before = [Trace(*each) for each in unpack(row.packed)]
            if (after := [anonymous(each, user_ids) for each in before]) != before:
                changed[row.first_id] = pack(after)
    with state.write() as db:
        for first_id, packed in changed.items():
            db.execute(expired_traces.update().filter_by(first_id=first_id).values(packed=packed))


def _scrub_notifications(state: State, user_ids: set[str]) -> None:
    """Take the users out of other people's notifications."""

    def is_about_them(row: Row[Any]) -> bool:
        return row.kind == "user" and row.target in user_ids

    with state.read() as db:
        rows = _stream(db, select(notifications))
        told = [row for row in rows if is_about_them(row) or not user_ids.isdisjoint(row.people)]
    with state.write() as db:
        for row in told:
            others = [each for each in row.people if each not in user_ids]
            fewer = notifications.update().values(actors=row.actors - len(row.people) + len(others), people=others)
            change = notifications.delete() if is_about_them(row) else fewer
            db.execute(change.filter_by(user_id=row.user_id, kind=row.kind, target=row.target))


def _stream(db: Connection, query: Executable) -> Iterable[Any]:
    return db.execute(query.execution_options(yield_per=_ROWS_AT_A_TIME))
