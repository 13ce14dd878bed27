"""Merge imported batches, oldest first, into a table with no duplicate rows, in a canonical order."""

from collections.abc import Sequence

import polars as pl

from suggestry.data.tables import EARLIER_URLS, EVENTS, FOLLOWS, ITEMS, METADATA_PREFIX, REMOVED, UNMENTIONED, Table


def merge_batches(table: Table, batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if table is EVENTS:
        return _merge_events(batches)
    if table is FOLLOWS:
        return _merge_follows(batches)
    merged = _merge_records(table, batches)
    return _with_earlier_urls(merged, batches) if table is ITEMS else merged


def in_order(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Sort one file's rows into the canonical order, so that the result does not depend on the file's order."""
    keys = rows.columns if table in (EVENTS, FOLLOWS) else table.required
    # Of two ratings at one moment, the lower comes last and so wins.
    return rows.sort(keys, descending=[key == "rating" for key in keys])


def _merge_events(batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Distinct events, by `event_id` or else by user, item, kind and time. The last import of one wins."""
    events = pl.concat([EVENTS.schema.to_frame(), *batches], how="diagonal")
    identity = ["user_id", "item_id", "event", "timestamp", "signed_in_on"]
    unnamed = pl.col("event_id").is_null()
    distinct = events.filter(unnamed).with_columns(signed_in_on=pl.when(pl.col("item_id").is_null()).then("visitor_id"))
    distinct = distinct.unique(identity, keep="last").drop("signed_in_on")
    if events["event_id"].count():
        distinct = pl.concat([distinct, events.filter(~unnamed).unique("event_id", keep="last")])
    return in_order(EVENTS, distinct)


def _merge_follows(batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The follows that are still in force. Each is dated from its earliest record since its last removal."""
    empty = FOLLOWS.schema.to_frame().with_columns(pl.lit(False).alias(REMOVED))
    numbered = [batch.with_columns(batch=pl.repeat(number, pl.len())) for number, batch in enumerate([empty, *batches])]
    last_removal = pl.when(REMOVED).then("batch").max().over(FOLLOWS.required).fill_null(0)
    follows = pl.concat(numbered, how="diagonal").filter(pl.col("batch") > last_removal)
    return in_order(FOLLOWS, follows.group_by(FOLLOWS.required).agg(pl.col("timestamp").min()))


def _merge_records(table: Table, batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Items or users. A later batch updates the columns that it has, and leaves the others as they were."""
    (key,) = table.required
    ids = pl.concat([table.schema.to_frame().select(key), *(batch.select(key) for batch in batches)])
    merged = ids.unique().sort(key)
    for name in {name for batch in batches for name in batch.columns} - {key, UNMENTIONED}:
        values = pl.concat([_mentioning(name, batch).select(key, name) for batch in batches if name in batch.columns])
        if table is ITEMS and name == "hidden":  # Only an explicit `false` clears a takedown.
            values = values.drop_nulls()
        merged = merged.join(values.unique(key, keep="last"), on=key, how="left", maintain_order="left")
    metadata = sorted(name for name in merged.columns if name.startswith(METADATA_PREFIX))
    return table.complete(merged).select(*table.columns, *metadata)


def _mentioning(column: str, batch: pl.DataFrame) -> pl.DataFrame:
    return batch.filter(~pl.col(UNMENTIONED).list.contains(column)) if UNMENTIONED in batch.columns else batch


def _with_earlier_urls(items: pl.DataFrame, batches: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Add the addresses that these batches gave each item, besides its `url`. If there are none, add no column."""
    given = [batch.select("item_id", "url") for batch in batches if "url" in batch]
    listed = (batch.select("item_id", url=EARLIER_URLS) for batch in batches if EARLIER_URLS in batch)
    given += [rows.explode("url", empty_as_null=False) for rows in listed]
    if not given or (earlier := pl.concat(given).drop_nulls().join(items, ["item_id", "url"], "anti")).is_empty():
        return items
    lists = earlier.group_by("item_id").agg(pl.col("url").unique().sort().alias(EARLIER_URLS))
    return items.drop(EARLIER_URLS, strict=False).join(lists, "item_id", "left", maintain_order="left")


def with_history(items: pl.DataFrame, history: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Add to merged items what outlasts a replaced batch: their takedowns and their addresses."""
    return _with_earlier_urls(items.update(takedowns(history), on="item_id", how="full").sort("item_id"), history)


def takedowns(history: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The items that are hidden. A takedown counts even if its batch was replaced, until a later batch lifts it."""
    flags = [batch.select("item_id", "hidden") for batch in history if "hidden" in batch.columns]
    return _merge_records(ITEMS, flags).filter("hidden").select("item_id", "hidden")
