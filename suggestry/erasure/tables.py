"""Take users out of the state database. Rows are looked for outside any write, so that posts are not held up."""

import json
from collections.abc import Collection

import msgspec
from sqlalchemy import ColumnElement, Text, cast, or_, select

from suggestry.online.entries import decode_entry, encode_entry, users_in, without_users
from suggestry.online.traces import NAMING_PEOPLE, Trace, anonymous
from suggestry.storage.schema import digests, log, notifications, traces, unsubscribed
from suggestry.storage.state import State

_ROWS_AT_A_TIME = 20_000


def scrub_tables(state: State, user_ids: Collection[str]) -> None:
    _scrub_log(state, set(user_ids))
    for user_id in user_ids:
        _scrub_mentions(state, user_id)
    with state.write() as db:
        # A trace stays, as anyone's, so that click-through still adds up.
        db.execute(traces.update().where(traces.c.user_id.in_(user_ids)).values(user_id=None))
        for table in (notifications, digests, unsubscribed):
            db.execute(table.delete().where(table.c.user_id.in_(user_ids)))
        db.execute(notifications.delete().filter_by(kind="user").where(notifications.c.target.in_(user_ids)))


def _scrub_log(state: State, user_ids: set[str]) -> None:
    with state.read() as db:
        rows = db.execute(select(log.c.id, log.c.entry).execution_options(yield_per=_ROWS_AT_A_TIME))
        entries = ((offset, decode_entry(entry)) for offset, entry in rows)
        theirs = [(offset, entry) for offset, entry in entries if not user_ids.isdisjoint(users_in(entry))]
    with state.write() as db:
        for offset, entry in theirs:
            kept = without_users(entry, user_ids)
            change = log.update().values(entry=encode_entry(kept)) if kept else log.delete()
            db.execute(change.where(log.c.id == offset))


def _scrub_mentions(state: State, user_id: str) -> None:
    """In what other people were served and told."""
    with state.read() as db:
        served = db.execute(select(traces).where(traces.c.route.in_(NAMING_PEOPLE), _holds(traces.c.served, user_id)))
        changed = [anonymous(Trace(*row), {user_id}) for row in served]
        told = db.execute(select(notifications).where(_holds(notifications.c.people, user_id))).all()
    with state.write() as db:
        for trace in changed:
            db.execute(traces.update().filter_by(id=trace.id).values(served=trace.served))
        for row in (each for each in told if user_id in each.people):
            this = notifications.update().filter_by(user_id=row.user_id, kind=row.kind, target=row.target)
            db.execute(this.values(actors=row.actors - 1, people=[each for each in row.people if each != user_id]))


def _holds(json_column: ColumnElement[object], text: str) -> ColumnElement[bool]:
    spellings = {json.dumps(text), msgspec.json.encode(text).decode()}
    return or_(*(cast(json_column, Text).contains(spelling, autoescape=True) for spelling in spellings))
