"""Imports made of posts: those that a build takes in from the log, and those that hold withdrawn posts."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import Any, Self

import msgspec
import polars as pl
from more_itertools import chunked
from sqlalchemy import Connection, Select, select

from suggestry.core.errors import SuggestryError
from suggestry.data.tables import EARLIER_URLS, EVENTS, FOLLOWS, REMOVED, TABLES, TIME, UNMENTIONED, Table
from suggestry.ingest.ledger import by_partition, record_import, set_undone, store_batch, store_batches
from suggestry.site.home import Home
from suggestry.storage.eventlog.entries import BLANK, Entry, Event, Follow, Update, decode_entry
from suggestry.storage.eventlog.log import read_entries
from suggestry.storage.lake import Lake, Stored
from suggestry.storage.schema import batches, builds, imports, log
from suggestry.storage.site import note_rewrite
from suggestry.storage.state import State

_ENTRIES_AT_A_TIME = 200_000
_WITHDRAWN = "post "
"""With a post's number, it names the post among the files of the import that keeps its events."""
_ENTRIES = select(log.c.id, log.c.received, log.c.entry)
PostEvents = dict[int, Event]
"""The events of one post, by their offsets in the log."""


def take_in(home: Home, after: int, until: int) -> None:
    """Import the log's entries in a range, and begin a build that is pinned to its end, in one transaction."""
    with home.state.read() as db:
        # A post and a file may set the same item, so posts are cut where files came between them.
        between = select(imports.c.log_offset).where(
            imports.c.log_offset.between(after, until), imports.c.table != "events"
        )
        edges = sorted({after, until, *db.execute(between).scalars()})
        taken = [
            (table, stop, store_batches(home.lake, table, by_partition(table, [rows])))
            for start, stop in pairwise(edges)
            for table, rows in posted_tables(read_entries(db, start, stop))
        ]
    with home.state.write() as db:
        for table, offset, stored in taken:
            record_import(db, table.name, [], stored, log_offset=offset, posted=True)
        db.execute(builds.insert(), {"log_offset": until})


def posted_tables(entries: Iterable[Entry]) -> Iterator[tuple[Table, pl.DataFrame]]:
    """Entries as batches of the four tables, in an order in which they can be merged."""
    for chunk in chunked(entries, _ENTRIES_AT_A_TIME):
        if events := [each for each in chunk if isinstance(each, Event)]:
            yield EVENTS, _rows(events, EVENTS.schema)
        if follows := {(each.user_id, each.followed_id): each for each in chunk if isinstance(each, Follow)}:
            yield FOLLOWS, _rows(follows.values(), {**FOLLOWS.schema, REMOVED: pl.Boolean()})
        records: dict[str, dict[str, dict[str, Any]]] = {}
        for update in (each for each in chunk if isinstance(each, Update)):
            record = records.setdefault(update.table, {}).setdefault(update.id, {})
            if (url := record.get("url")) and url != update.columns.get("url", url):
                record.setdefault(EARLIER_URLS, []).append(url)
            record.update(update.columns)
        yield from ((TABLES[name], _records(TABLES[name], found)) for name, found in records.items())


def _rows(entries: Iterable[Event | Follow], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Entries as rows. An entry's fields are its table's columns, in their order."""
    rows = [msgspec.structs.astuple(each) for each in entries]
    return pl.DataFrame(rows, {**schema, "timestamp": pl.Int64()}, orient="row").cast({"timestamp": TIME})


def _records(table: Table, records: dict[str, dict[str, Any]]) -> pl.DataFrame:
    names = sorted({name for columns in records.values() for name in columns})
    dtypes = {**table.schema, EARLIER_URLS: pl.List(pl.String)}

    def column(name: str) -> pl.Series:
        values, dtype = [columns.get(name) for columns in records.values()], dtypes.get(name, pl.String())
        if dtype == TIME:
            return pl.Series(name, values, pl.String).str.to_datetime("%+", time_unit="us", time_zone="UTC")
        return pl.Series(name, values, dtype)

    unmentioned = [[name for name in names if name not in columns] for columns in records.values()]
    ids = pl.Series(table.required[0], list(records))
    return pl.DataFrame([ids, *map(column, names), pl.Series(UNMENTIONED, unmentioned, pl.List(pl.String))])


@dataclass(frozen=True)
class Post:
    id: int
    """The offset of its first event."""
    at: datetime
    events: int
    users: int
    oldest: datetime
    newest: datetime
    clients: list[str]

    @classmethod
    def of(cls, received: int, posted: PostEvents) -> Self:
        times = [each.timestamp for each in posted.values()]
        at, oldest, newest = (datetime.fromtimestamp(each / 1e6, UTC) for each in (received, min(times), max(times)))
        users, clients = {each.user_id for each in posted.values()}, {each.client for each in posted.values()}
        return cls(min(posted), at, len(posted), len(users), oldest, newest, sorted(filter(None, clients)))


@dataclass(frozen=True)
class Withdrawal:
    events: int
    import_id: int
    """The undone import that keeps them."""


def recent_posts(db: Connection) -> Generator[Post, None, None]:
    """The posts that the log holds, newest first."""
    return (Post.of(*each) for each in _posts(db, _ENTRIES.order_by(log.c.id.desc())))


def withdraw_posts(home: Home, numbers: Sequence[int]) -> Withdrawal:
    """Move the posts' events, all or none, from the log and from builds' imports into an undone import."""
    with home.lock():
        with home.state.read() as db:
            posts = {number: _post_at(db, number) for number in sorted(set(numbers))}
        if unknown := [number for number, post in posts.items() if min(post, default=None) != number]:
            raise SuggestryError(
                f"Nothing was withdrawn: there is no post numbered {unknown[0]}. `suggestry posts` lists them."
            )
        return _withdraw(home.state, home.lake, list(posts.values()))


def repeat_withdrawals(home: Home, earlier: State) -> None:
    """Withdraw from an earlier copy of the home's database the posts that the home has withdrawn since."""
    with home.state.read() as db, earlier.read() as earlier_db:
        # A withdrawal leaves an undone import, which a restore may discard, and blank entries, which are pruned.
        offsets = _posts_in_imports(db, undone=True) | _first_blanks(db)
        # Once a lost database has been restored, an offset may be another post's in the earlier copy.
        offsets = {each for each in offsets if _received(db, each) in (None, _received(earlier_db, each))}
        found = {min(post): post for offset in sorted(offsets) if (post := _post_at(earlier_db, offset))}
        given_back = _posts_in_imports(db, undone=False)
    if posts := [post for post in found.values() if given_back.isdisjoint(post)]:
        _withdraw(earlier, home.lake, posts)


def _posts_in_imports(db: Connection, *, undone: bool) -> set[int]:
    """The numbers of withdrawn posts whose imports are still undone, or else have been redone."""
    names = db.scalars(select(imports.c.files).filter_by(posted=True, undone=undone))
    return {int(name.removeprefix(_WITHDRAWN)) for files in names for name in files}


def _first_blanks(db: Connection) -> set[int]:
    """The first offset of each run of blank entries that were received together."""
    blanks = {(row.id, row.received) for row in db.execute(_ENTRIES.filter_by(entry=BLANK))}
    return {offset for offset, received in blanks if (offset - 1, received) not in blanks}


def _withdraw(state: State, lake: Lake, posts: list[PostEvents]) -> Withdrawal:
    with state.read() as db:
        taken = {number for post in posts for number in _imports_of(db, max(post))}
        found = db.execute(select(batches).where(batches.c.import_id.in_(taken))).all()
    rows = pl.concat(frame for _, frame in posted_tables(each for post in posts for each in post.values()))
    days = by_partition(EVENTS, [rows])
    remains = {}
    for batch in (each for each in found if each.partition in days):
        before = EVENTS.complete(lake.read(Stored(**batch.stored)))
        left = before.join(
            days[batch.partition][0], EVENTS.schema.names(), "anti", nulls_equal=True, maintain_order="left"
        )
        if left.height < before.height:
            stored = store_batch(lake, EVENTS, batch.partition, left) if left.height else None
            remains[batch.id] = (batch.import_id, before.height - left.height, stored)
    kept = store_batches(lake, EVENTS, days)

    with state.write() as db:
        for batch_id, (import_id, fewer, stored) in remains.items():
            change = batches.update().values(stored=asdict(stored)) if stored else batches.delete()
            db.execute(change.where(batches.c.id == batch_id))
            db.execute(imports.update().filter_by(id=import_id).values(rows=imports.c.rows - fewer))
        names = [f"{_WITHDRAWN}{min(post)}" for post in posts]
        number = record_import(db, EVENTS.name, names, kept, log_offset=max(posts[-1]), posted=True)
        set_undone(db, number, undone=True)
        for post in posts:  # Blank entries keep their identities, so a retry of the post is still known for one.
            db.execute(log.update().where(log.c.id.in_(post)).values(entry=BLANK))
        note_rewrite(db)
    return Withdrawal(rows.height, number)


def _posts(db: Connection, entries: Select[tuple[int, int, bytes]]) -> Iterator[tuple[int, PostEvents]]:
    """Entries grouped into posts, whose events are next to each other and have one time of receipt."""
    with db.execute(entries.execution_options(yield_per=1_000)) as rows:
        for received, together in groupby(rows, lambda row: row.received):
            decoded = ((row.id, decode_entry(row.entry)) for row in together)
            if posted := {offset: entry for offset, entry in decoded if isinstance(entry, Event)}:
                yield received, posted


def _received(db: Connection, offset: int) -> int | None:
    received: int | None = db.scalar(select(log.c.received).filter_by(id=offset))
    return received


def _post_at(db: Connection, offset: int) -> PostEvents:
    """The post that has an event at this offset. It is empty if there is none."""
    if (received := _received(db, offset)) is None:
        return {}
    before = select(log.c.id).where(log.c.id < offset, log.c.received != received).order_by(log.c.id.desc())
    onward = _ENTRIES.where(log.c.id > (db.scalar(before.limit(1)) or 0)).order_by(log.c.id)
    _, post = next(_posts(db, onward), (received, {}))
    return post if offset in post else {}


def _imports_of(db: Connection, offset: int) -> set[int]:
    """The imports of the build that took in this offset, if one has. Those of withdrawn posts have names."""
    later = select(imports).filter_by(table=EVENTS.name, posted=True).where(imports.c.log_offset >= offset)
    made = [row for row in db.execute(later.order_by(imports.c.log_offset)) if not row.files]
    return {row.id for row in made if row.log_offset == made[0].log_offset}
