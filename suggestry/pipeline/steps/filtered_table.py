"""A raw table, or one partition of raw events -> Avro."""

import polars as pl

from suggestry.data.filters import filter_events, filter_follows, filter_items, filter_users
from suggestry.data.kinds import INTEREST, count_unknown_names
from suggestry.data.tables import OVER_QUOTA, UNDATED
from suggestry.storage.artifacts.results import Facts, Inputs, Output


def events(inputs: Inputs, *, names: dict[str, str]) -> Output:
    (raw,) = map(inputs.read, inputs.results)
    kept = filter_events(raw, names)
    facts: Facts = {"dropped_rows": raw.height - kept.height, "unknown_events": count_unknown_names(raw, names)}
    # The cuts are chosen from these.
    interest = kept.filter(pl.col("event").is_in(INTEREST), ~OVER_QUOTA)
    days = interest.group_by(day=pl.col("timestamp").dt.date()).agg(
        pl.len(), pl.col("user_id").n_unique(), pl.max("timestamp")
    )
    facts["interest"] = interest.height
    facts["days"] = {
        str(day or UNDATED): [count, visits, newest and newest.isoformat()]
        for day, count, visits, newest in days.sort("day").iter_rows()
    }
    return Output({"events.avro": kept}, facts)


def records(inputs: Inputs, *, table: str) -> Output:
    (raw,) = map(inputs.read, inputs.results)
    kept = {"items": filter_items, "users": filter_users, "follows": filter_follows}[table](raw)
    return Output({f"{table}.avro": kept}, {"dropped_rows": raw.height - kept.height})
