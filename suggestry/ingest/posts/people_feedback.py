"""Tell feedback on a suggested person from feedback on an item, since both give an `item_id`."""

import msgspec
from sqlalchemy import Connection, select

from suggestry.data.kinds import OF_A_PERSON
from suggestry.storage.eventlog.entries import Event
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, id_of
from suggestry.storage.schema import notifications, traces


def mark_feedback_on_people(db: Connection, events: list[Event]) -> list[Event]:
    """The events, with `OF_A_PERSON` before the name of each that answers a list's suggestion of someone."""
    if not (ids := {token: id_of(token) for token in {each.trace_token for each in events} if token}):
        return events
    query = select(traces.c.id, traces.c.route, traces.c.user_id)
    query = query.where(traces.c.id.in_(ids.values()), traces.c.route.in_(NAMING_PEOPLE))
    lists = {row.id: row for row in db.execute(query)}

    def is_of_a_person(event: Event) -> bool:
        if not (event.item_id and event.trace_token and (trace := lists.get(ids[event.trace_token]))):
            return False
        notified = select(notifications).filter_by(user_id=trace.user_id, kind="user", target=event.item_id)
        return trace.route != "notifications" or db.execute(notified).first() is not None

    return [
        msgspec.structs.replace(each, event=OF_A_PERSON + each.event) if is_of_a_person(each) else each
        for each in events
    ]
