"""Import files into a home, all or none."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from sqlalchemy import Connection

from suggestry.data.kinds import count_unknown_names
from suggestry.data.merge import in_order, merge_batches, takedowns
from suggestry.data.tables import EVENTS, ITEMS, UNDATED, WHOLE, Table
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.importing.ledger import Batches, batches_by_partition, hidden_items, record_import, set_undone
from suggestry.importing.parsing import Parsed, parse_sheet
from suggestry.importing.readers import Opener, read_sheet
from suggestry.importing.sheets import TextOptions
from suggestry.online.log import Takedown, append, end_of_log
from suggestry.storage.lake import Stored

_BAD_ROWS_SHOWN = 10


@dataclass(frozen=True)
class ImportOptions:
    mapping: dict[str, str] = field(default_factory=dict)
    """The files' name for each of our columns."""
    replace: bool = False
    force: bool = False
    skip_bad_rows: bool = False
    text: TextOptions = field(default_factory=TextOptions)


@dataclass(frozen=True)
class Replacement:
    partition: str
    before: int
    after: int


@dataclass(frozen=True)
class Imported:
    id: int
    rows: int
    partitions: list[str]
    replaced: list[Replacement]
    unknown_events: dict[str, int]
    ignored_columns: list[str]
    absent_columns: list[str]
    """Of `event` and `timestamp`, those that a file of events lacks."""
    bad_rows: int
    bad_rows_file: Path | None


def import_files(
    home: Home, table: Table, paths: Sequence[Path], options: ImportOptions | None = None, opener: Opener | None = None
) -> Imported:
    """Nothing is written until every file has been read and accepted."""
    options = options or ImportOptions()
    files = [_parse(home, table, path, options, opener) for path in paths]
    bad = pl.concat(
        file.bad.select(pl.lit(str(path)).alias("file"), pl.all()) for path, file in zip(paths, files, strict=True)
    )
    rows = sum(file.rows.height for file in files)
    if bad.height and not (options.skip_bad_rows and rows):
        raise SuggestryError(_refusal(bad, any_good=rows > 0))
    if not rows:
        raise SuggestryError(f"{', '.join(map(str, paths))}: there are no rows to import.")

    partitions = by_partition(table, [file.rows for file in files])
    with home.lock():
        replaced = _replacements(home, table, partitions, force=options.force) if options.replace else []
        bad_rows_file = _write_bad_rows(home, table, bad) if bad.height else None
        stored = store_batches(home, table, partitions)
        with home.state.write() as db, _announcing_takedowns(db, home, table, [file.rows for file in files]):
            names = [path.name for path in paths]
            number = record_import(db, table.name, names, stored, log_offset=end_of_log(db), replaces=options.replace)

    events = pl.concat(file.rows for file in files) if table is EVENTS else EVENTS.schema.to_frame()
    return Imported(
        id=number,
        rows=rows,
        partitions=list(partitions),
        replaced=replaced,
        unknown_events=count_unknown_names(events, home.settings.events.names),
        ignored_columns=sorted({name for file in files for name in file.ignored_columns}),
        absent_columns=sorted({name for file in files for name in file.absent_columns}),
        bad_rows=bad.height,
        bad_rows_file=bad_rows_file,
    )


def undo_import(home: Home, number: int, *, redo: bool = False) -> None:
    with home.lock(), home.state.write() as db, _announcing_takedowns(db, home, ITEMS, []):
        set_undone(db, number, undone=not redo)


@contextmanager
def _announcing_takedowns(db: Connection, home: Home, table: Table, files: list[pl.DataFrame]) -> Iterator[None]:
    """Tell the service at once of what the change in the block hides or brings back, whichever release is live."""
    if table is not ITEMS:
        yield
        return
    before = hidden_items(db, home.lake)
    yield
    after = hidden_items(db, home.lake)
    # What a file hides again is said again, since a post that no build has taken in may have brought it back.
    affected = before ^ after | after & set(takedowns(files)["item_id"])
    append(db, [Takedown(item, hidden=item in after) for item in sorted(affected)])


def store_batches(home: Home, table: Table, partitions: dict[str, list[pl.DataFrame]]) -> list[tuple[str, Stored]]:
    return [
        (partition, home.lake.put(f"imports/{table.name}/{partition}/batch.parquet", batch))
        for partition, batches in partitions.items()
        for batch in batches
    ]


def _parse(home: Home, table: Table, path: Path, options: ImportOptions, opener: Opener | None) -> Parsed:
    names = home.settings.events.names
    sheet = read_sheet(path, options.text, opener)
    try:
        return parse_sheet(sheet, table, mapping=options.mapping, event_names=names, now=datetime.now(UTC))
    except SuggestryError as error:
        raise SuggestryError(f"{path}: {error}") from error


def _refusal(bad: pl.DataFrame, *, any_good: bool) -> str:
    lines = [f"Nothing was imported, because {bad.height:,} {'row is' if bad.height == 1 else 'rows are'} bad:"]
    for file, line, column, cause, _ in bad.head(_BAD_ROWS_SHOWN).iter_rows():
        lines.append(f"  {file}, line {line}{f', column {column}' if column else ''}: {cause}")
    if bad.height > _BAD_ROWS_SHOWN:
        lines.append(f"  and {bad.height - _BAD_ROWS_SHOWN:,} more")
    if any_good:
        lines.append("Mend them, or pass --skip-bad-rows to import the rest and have these written to a file.")
    return "\n".join(lines)


def by_partition(table: Table, files: list[pl.DataFrame]) -> dict[str, list[pl.DataFrame]]:
    """Each partition's batches: one from each file that has rows in it."""
    partitions = defaultdict(list)
    for rows in files:
        rows = in_order(table, rows)
        if table is EVENTS:
            for (day,), events in rows.group_by(pl.col("timestamp").dt.date().alias("day")):
                partitions[day.isoformat() if day else UNDATED].append(events)
        elif rows.height:
            partitions[WHOLE].append(rows)
    return dict(sorted(partitions.items()))


def _replacements(home: Home, table: Table, new: dict[str, list[pl.DataFrame]], *, force: bool) -> list[Replacement]:
    with home.state.read() as db:
        old = batches_by_partition(db, table.name)
    changes = []
    for partition, batches in new.items():
        found = old.get(partition, Batches())
        before = merge_batches(table, [home.lake.read(batch) for batch in found.current if batch not in found.posted])
        changes.append(Replacement(partition or table.name, before.height, merge_batches(table, batches).height))
    halved = [change for change in changes if change.after * 2 <= change.before]
    if halved and not force:
        listed = "".join(f"\n  {each.partition}: {each.before:,} rows before, {each.after:,} after" for each in halved)
        raise SuggestryError(
            f"Nothing was imported, because --replace would take away half of the rows or more:{listed}\n"
            "If that is right, pass --force. To add rows instead, leave out --replace."
        )
    return changes


def _write_bad_rows(home: Home, table: Table, bad: pl.DataFrame) -> Path:
    prefix = f"{datetime.now(UTC):%Y-%m-%d}-{table.name}-"
    with tempfile.NamedTemporaryFile(dir=home.folder("bad-rows"), prefix=prefix, suffix=".jsonl", delete=False) as file:
        bad.write_ndjson(file.file)
    return Path(file.name)
