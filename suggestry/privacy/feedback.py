"""Keep the clicks that an erasure would take from past rates, as marks on places in lists that name nobody."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from suggestry.analytics.served import feedback_in
from suggestry.analytics.traced import read_traces, traced_ids
from suggestry.ingest.current import stored_events
from suggestry.site.home import Home
from suggestry.storage.eventlog.traces import NAMING_PEOPLE, decode_served, token_of, users_in_trace
from suggestry.storage.schema import anonymous_feedback
from suggestry.storage.state import insert_new


def suggestions_of(home: Home, user_ids: Collection[str]) -> set[tuple[str, str]]:
    """The trace token and the id, for each time that a list suggested one of these users.

    They find the feedback that was not marked as a person's when it came: from files, or ahead of its trace.
    """
    with home.state.read() as db:
        traced = traced_ids(db)
    return {
        (token_of(trace.id), user_id)
        for batch in read_traces(home.state, traced, expired_too=True)
        for trace in batch
        if trace.route in NAMING_PEOPLE
        for user_id in users_in_trace(trace)[1:]
        if user_id and user_id in user_ids
    }


def keep_feedback(home: Home, user_ids: Collection[str]) -> None:
    """The users' own, and other people's on a list's suggestion of one of them. Call it before either is scrubbed."""
    with home.state.read() as db:
        if not (traced := traced_ids(db)):
            return
    ids = pl.Series(list(user_ids), dtype=pl.String).implode()
    kinds: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for events in stored_events(home):
        theirs = events.filter(pl.col("user_id").is_in(ids) | pl.col("item_id").is_in(ids))
        for item_id, kind, trace_id in feedback_in(theirs, traced).iter_rows():
            kinds[trace_id][item_id].add(kind)
    if not kinds:
        return
    rows = [
        (trace.id, position, kind)
        for batch in read_traces(home.state, range(min(kinds), max(kinds) + 1), expired_too=True)
        for trace in batch
        if trace.id in kinds
        for position, entry in enumerate(decode_served(trace.served), trace.first_rank)
        for kind in kinds[trace.id][entry.id]
    ]
    with home.state.write() as db:
        insert_new(db, anonymous_feedback, ("trace_id", "position", "kind"), rows)
