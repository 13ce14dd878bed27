"""Take erased users out of the table of feedback, and keep their clicks, so that no past rate changes."""

from collections.abc import Collection, Iterator

from sqlalchemy import select

from suggestry.analytics.counting import count_all
from suggestry.analytics.feedback import Feedback, delete_feedback, reader_key
from suggestry.analytics.served import read_traces, traced_ids
from suggestry.core.text import code_of
from suggestry.site.home import Home
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, decode_served, token_of
from suggestry.storage.schema import ERASED_READER, feedback
from suggestry.storage.state import insert_new


def suggestions_of(home: Home, user_ids: Collection[str]) -> set[tuple[str, str]]:
    """The trace token and the id, for each time that a list suggested one of these users.

    They find the feedback that was not marked as a person's when it came: from files, or ahead of its trace.
    """
    return {(token_of(trace_id), user_id) for trace_id, _, user_id in _suggestions(home, user_ids)}


def keep_feedback(home: Home, user_ids: Collection[str]) -> None:
    """Make anonymous the users' feedback, and others' feedback on suggestions of them. Call it before the scrub."""
    count_all(home)
    positions = {(trace_id, code_of(user_id)): place for trace_id, place, user_id in _suggestions(home, user_ids)}
    readers = among(feedback.c.reader, map(reader_key, user_ids))
    suggesting = among(feedback.c.trace_id, {trace_id for trace_id, _ in positions})
    with home.state.read() as db:  # Finding a reader's rows scans the table, which must not hold up writers.
        own = [Feedback(*row) for condition in readers for row in db.execute(select(feedback).where(condition))]
        on_lists = [Feedback(*row) for condition in suggesting for row in db.execute(select(feedback).where(condition))]
    rows = {*own, *(row for row in on_lists if (row.trace_id, row.item_code) in positions)}
    anonymous = []
    for row in rows:
        position = positions.get((row.trace_id, row.item_code))
        anonymous.append(Feedback(row.trace_id, -position if position else row.item_code, row.kind, ERASED_READER))
    with home.state.write() as db:
        delete_feedback(db, rows)
        insert_new(db, feedback, Feedback._fields, anonymous)


def _suggestions(home: Home, user_ids: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """The trace's id, the position and the user, for each time that a list suggested one of these users."""
    with home.state.read() as db:
        ids = traced_ids(db)
    return (
        (trace.id, position, entry.id)
        for batch in read_traces(home.state, ids, expired_too=True)
        for trace in batch
        if trace.route in NAMING_PEOPLE
        for position, entry in enumerate(decode_served(trace.served), trace.first_rank)
        if entry.id in user_ids
    )
