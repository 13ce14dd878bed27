"""The site's four tables as they are now: every import, post and erasure, whether or not a build has taken it in."""

from collections.abc import Iterator

import polars as pl
from sqlalchemy import Connection, select

from suggestry.data.kinds import OF_A_PERSON, kind_of_event
from suggestry.data.merge import merge_batches, takedowns
from suggestry.data.tables import EVENTS, ITEMS, WHOLE, Table
from suggestry.ingest.feeds.merging import WITHHELD_BY
from suggestry.ingest.ledger import Batches, batches_by_partition
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.log import end_of_log, pinned_offset, read_entries
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, imports


def current_events(home: Home) -> Iterator[pl.DataFrame]:
    """Every event with its `kind`, a day or a run of posts at a time, and always in at least one frame."""
    with home.state.read() as db:
        erased = not_yet_scrubbed(db)
    return (without_users(EVENTS, events, erased) for events in stored_events(home))


def stored_events(home: Home) -> Iterator[pl.DataFrame]:
    """As `current_events`, with those of erased users who are not yet scrubbed: to be counted, and never shown."""
    kind = kind_of_event(home.settings.events.names, pl.col("event").str.strip_prefix(OF_A_PERSON))
    yield EVENTS.schema.to_frame().with_columns(kind=kind)
    with home.state.read() as db:
        days = batches_by_partition(db, EVENTS.name)
        yield from (events.with_columns(kind=kind) for events in _posts(db, EVENTS, pinned_offset(db), end_of_log(db)))
    for day in days.values():
        yield merge_batches(EVENTS, [home.lake.read(batch) for batch in day.current]).with_columns(kind=kind)


def current_rows(home: Home, table: Table) -> pl.DataFrame:
    """The current rows of items, users or follows."""
    with home.state.read() as db:
        found = batches_by_partition(db, table.name).get(WHOLE, Batches())
        rows = merge_batches(table, list(_among_posts(db, home.lake, table, found.current)))
        if table is ITEMS and found.history != found.current:
            hidden = takedowns(list(_among_posts(db, home.lake, table, found.history)))
            rows = rows.update(hidden, on="item_id", how="full")
        return without_users(table, rows, not_yet_scrubbed(db))


def withheld_items(home: Home) -> dict[str, str]:
    """The origin that withholds each item, unless anything else has hidden it or brought it back since."""
    flags = [pl.DataFrame(schema={"item_id": pl.String, "hidden": pl.Boolean, WITHHELD_BY: pl.String})]
    with home.state.read() as db:
        history = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches()).history
        for rows in _among_posts(db, home.lake, ITEMS, history):
            flags.append(rows.select(name for name in flags[0].columns if name in rows.columns))
    last = pl.concat(flags, how="diagonal").drop_nulls("hidden").unique("item_id", keep="last")
    return dict(last.drop_nulls(WITHHELD_BY).select("item_id", WITHHELD_BY).iter_rows())


def _among_posts(db: Connection, lake: Lake, table: Table, imported: list[Stored]) -> Iterator[pl.DataFrame]:
    """Batches and waiting posts in the order in which they came, since the later of the two wins."""
    query = select(batches.c.stored, imports.c.log_offset).join(imports).where(imports.c.table == table.name)
    offsets = {Stored(**stored): offset for stored, offset in db.execute(query)}
    reached = pinned_offset(db)
    for batch in imported:
        yield from _posts(db, table, reached, offsets[batch])
        yield lake.read(batch)
        reached = max(reached, offsets[batch])
    yield from _posts(db, table, reached, end_of_log(db))


def _posts(db: Connection, table: Table, after: int, until: int) -> Iterator[pl.DataFrame]:
    return (rows for of, rows in posted_tables(read_entries(db, after, until)) if of is table)
