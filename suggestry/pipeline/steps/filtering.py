"""A raw table, or one day of raw events -> Avro."""

import polars as pl

from suggestry.data.filters import filter_events, filter_follows, filter_items, filter_users
from suggestry.data.kinds import INTEREST, count_unknown_names
from suggestry.pipeline.inputs import Facts, Inputs, Output


def events(inputs: Inputs, *, names: dict[str, str]) -> Output:
    (raw,) = map(inputs.read, inputs.results)
    kept = filter_events(raw, names)
    facts: Facts = {"dropped_rows": raw.height - kept.height, "unknown_events": count_unknown_names(raw, names)}
    # The cuts are chosen from these.
    interest = kept.filter(pl.col("event").is_in(INTEREST))
    newest = interest.select(pl.max("timestamp")).item()
    facts |= {
        "interest": interest.height,
        "visits": interest["user_id"].n_unique(),
        "newest": newest and newest.isoformat(),
    }
    return Output({"events.avro": kept}, facts)


def records(inputs: Inputs, *, table: str) -> Output:
    (raw,) = map(inputs.read, inputs.results)
    kept = {"items": filter_items, "users": filter_users, "follows": filter_follows}[table](raw)
    return Output({f"{table}.avro": kept}, {"dropped_rows": raw.height - kept.height})
