"""Take erased users out of the table of feedback, and keep their clicks, so that no past rate changes."""

from collections.abc import Collection, Iterator

from suggestry.analytics.counting import count_all
from suggestry.analytics.served import read_traces, traced_ids
from suggestry.core.text import code_of
from suggestry.data.kinds import CONVERT, FINISH
from suggestry.site.home import Home
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.feedback import NO_TRACE, Feedback, find_feedback, reader_key, replace_feedback
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, decode_served, token_of
from suggestry.storage.schema import ERASED_READER, feedback, sign_ins


def suggestions_of(home: Home, user_ids: Collection[str]) -> set[tuple[str, str]]:
    """The trace token and the id, for each time that a list suggested one of these users.

    They find the feedback that was not marked as a person's when it came: from files, or ahead of its trace.
    """
    return {(token_of(trace_id), user_id) for trace_id, _, user_id in _suggestions(home, user_ids)}


def keep_feedback(home: Home, user_ids: Collection[str]) -> None:
    """Make anonymous the users' feedback, and others' feedback on suggestions of them. Call it before the scrub."""
    count_all(home)
    positions = {(trace_id, code_of(user_id)): place for trace_id, place, user_id in _suggestions(home, user_ids)}
    readers = {reader_key(user_id) for user_id in user_ids}
    with home.state.read() as db:  # Finding a reader's rows scans the table, which must not hold up writers.
        own = find_feedback(db, "reader", readers)
        on_lists = find_feedback(db, "trace_id", {trace_id for trace_id, _ in positions})
        # An account that stays may have a goal credited to a click on a device that is erased.
        clicked = {row.trace_id for row in own if row.kind == "click"}
        goals = find_feedback(db, "trace_id", clicked, feedback.c.kind.in_([FINISH, CONVERT]))
    naming = own | {row for row in on_lists if (row.trace_id, row.item_code) in positions}
    anonymous = set()
    for trace_id, item_code, kind, *_ in naming | goals:
        position = positions.get((trace_id, item_code))
        if trace_id != NO_TRACE:
            anonymous.add(Feedback(trace_id, -position if position else item_code, kind, ERASED_READER))
    with home.state.write() as db:
        replace_feedback(db, naming, anonymous)
        for is_theirs in (*among(sign_ins.c.account, readers), *among(sign_ins.c.device, readers)):
            db.execute(sign_ins.delete().where(is_theirs))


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
