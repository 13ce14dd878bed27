"""Each reader's totals in an experiment, from the traces and the feedback on them."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl
from sqlalchemy import Connection, Row, func, select

from suggestry.analytics.experiments.results import READER_TOTALS
from suggestry.analytics.running.cursor import load_cursor
from suggestry.analytics.running.feedback import count_feedback
from suggestry.bundle.settings import OnlineSettings
from suggestry.core.text import code_of
from suggestry.recommend.live.state import LiveState
from suggestry.site.home import Home
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.eventlog.traces import decode_served, time_of
from suggestry.storage.schema import batches, noted_feedback, traces

_TRACES_AT_A_TIME = 20_000
_KINDS = ("click", "save")


def trace_ids(db: Connection, experiment: int) -> range:
    """From the experiment's oldest trace to its newest."""
    first, last = (db.scalar(select(end(traces.c.id)).filter_by(experiment=experiment)) for end in (func.min, func.max))
    return range(first, last + 1) if first and last else range(0)


def reader_totals(home: Home, experiment: int, live: LiveState) -> pl.DataFrame:
    """`READER_TOTALS`, counted as reports count. A reader who has been erased is left out, lists and clicks alike.

    An account and its devices are one reader, whose lists all count for the variant of the first. To drop those that
    another variant served would take more from a small variant than from a large one.
    """
    with home.state.read() as db:
        ids, erased = trace_ids(db, experiment), set(not_yet_scrubbed(db))
    if not ids:
        return READER_TOTALS.to_frame()
    feedback = _feedback(home, experiment, live.release.settings)
    variants: dict[str, str] = {}
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for trace_id, user_id, variant, served in _traces(home, experiment, ids):
        if user_id and user_id not in erased:
            reader = live.sign_ins.reader_of(user_id, time_of(trace_id) * 1_000_000)
            variants.setdefault(reader, variant)
            counts, entries = totals[reader], decode_served(served)
            counts[0] += 1
            counts[1] += len(entries)
            if answers := feedback.get(trace_id):
                for column, kind in enumerate(_KINDS, 2):
                    counts[column] += sum((code_of(each.id), kind) in answers for each in entries)
    return pl.DataFrame([(variants[each], *counts) for each, counts in totals.items()], READER_TOTALS, orient="row")


def _feedback(home: Home, experiment: int, settings: OnlineSettings) -> dict[int, set[tuple[int, str]]]:
    """By trace, the code of each item that got a click or a save, and which. The running totals note them."""
    with home.state.read() as db:
        end, last_batch = end_of_log(db), db.scalar(select(func.max(batches.c.id))) or 0
    noted, found = noted_feedback.c, defaultdict(set)
    query = select(noted.trace_id, noted.item_code, noted.kind).where(traces.c.id == noted.trace_id)
    while True:
        for _ in count_feedback(home, settings.event_names, settings.clients):
            pass
        with home.state.read() as db:
            # A pass gives way to another worker's, which may end sooner.
            if (cursor := load_cursor(db)).log_offset >= end and cursor.batch_id >= last_batch:
                for trace_id, item_code, kind in db.execute(query.where(traces.c.experiment == experiment)):
                    found[trace_id].add((item_code, kind))
                return found


def _traces(home: Home, experiment: int, ids: range) -> Iterator[Row[int, str | None, str, str]]:
    """Each batch is a read of its own, since a long one would keep SQLite from emptying its write-ahead log."""
    columns = select(traces.c.id, traces.c.user_id, traces.c.variant, traces.c.served).filter_by(experiment=experiment)
    while ids:
        query = columns.where(traces.c.id >= ids.start, traces.c.id < ids.stop).order_by(traces.c.id)
        with home.state.read() as db:
            batch = db.execute(query.limit(_TRACES_AT_A_TIME)).all()
        yield from batch
        ids = range(batch[-1].id + 1 if batch else ids.stop, ids.stop)
