"""The site's four tables as they are now: every import, post and erasure, whether or not a build has taken it in."""

from collections.abc import Iterable, Iterator

import polars as pl
from sqlalchemy import Connection, func, select

from suggestry.data.kinds import OF_A_PERSON, kind_of_event
from suggestry.data.merge import merge_batches, with_history
from suggestry.data.tables import EVENTS, ITEMS, USERS, WHOLE, Table
from suggestry.ingest.feeds.merging import WITHHELD_BY
from suggestry.ingest.ledger import Batches, batches_by_partition
from suggestry.ingest.posts.imports import posted_tables
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import Entry, Update, decode_entry, encode_entry
from suggestry.storage.eventlog.erased_rows import without_users
from suggestry.storage.eventlog.log import end_of_log, pinned_offset, read_entries
from suggestry.storage.eventlog.tombstones import not_yet_scrubbed
from suggestry.storage.lake import Lake
from suggestry.storage.schema import log


def current_events(home: Home) -> Iterator[pl.DataFrame]:
    """Every event with its `kind`, a day or a run of posts at a time, and always in at least one frame."""
    with home.state.read() as db:
        erased = not_yet_scrubbed(db)
    return (without_users(EVENTS, events, erased) for events in stored_events(home))


def stored_events(home: Home) -> Iterator[pl.DataFrame]:
    """As `current_events`, but with those of erased users who are not yet scrubbed. Count them, and never show them."""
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
        rows = merge_batches(table, batches_and_posts(db, home.lake, table, found))
        if table is ITEMS and found.history != found.current:
            rows = with_history(rows, batches_and_posts(db, home.lake, table, found, replaced_too=True))
        return without_users(table, rows, not_yet_scrubbed(db))


def imported_items(home: Home) -> list[pl.DataFrame]:
    """The batches of items that came from files and feeds, oldest first."""
    with home.state.read() as db:
        found = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
    return [home.lake.read(batch) for batch in found.current if batch not in found.posted]


def withheld_items(home: Home) -> dict[str, str]:
    """The origin that withholds each item, unless anything else has hidden it or brought it back since."""
    flags = [pl.DataFrame(schema={"item_id": pl.String, "hidden": pl.Boolean, WITHHELD_BY: pl.String})]
    with home.state.read() as db:
        found = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
        for rows in batches_and_posts(db, home.lake, ITEMS, found, replaced_too=True):
            flags.append(rows.select(name for name in flags[0].columns if name in rows.columns))
    last = pl.concat(flags, how="diagonal").drop_nulls("hidden").unique("item_id", keep="last")
    return dict(last.drop_nulls(WITHHELD_BY).select("item_id", WITHHELD_BY).iter_rows())


def batches_and_posts(
    db: Connection, lake: Lake, table: Table, found: Batches, *, replaced_too: bool = False
) -> list[pl.DataFrame]:
    """A table's batches, and the posts that no build has taken in, in the order in which they came."""
    frames, reached = [], pinned_offset(db)
    for batch in found.history if replaced_too else found.current:
        frames += [*_posts(db, table, reached, found.log_offsets[batch]), lake.read(batch)]
        reached = max(reached, found.log_offsets[batch])
    return [*frames, *_posts(db, table, reached, end_of_log(db))]


def _posts(db: Connection, table: Table, after: int, until: int) -> Iterator[pl.DataFrame]:
    if table in (ITEMS, USERS):
        # The database picks out their updates by how they begin, since there may be millions of events among them.
        start = encode_entry(Update(table.name, "", {})).partition(b'"id"')[0]
        wanted = log.c.id > after, log.c.id <= until, func.substr(log.c.entry, 1, len(start)) == start
        entries: Iterable[Entry] = map(decode_entry, db.scalars(select(log.c.entry).where(*wanted).order_by(log.c.id)))
    else:
        entries = read_entries(db, after, until)
    return (rows for of, rows in posted_tables(entries) if of is table)
