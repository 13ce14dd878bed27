"""From the records of Firehose's objects to events. Each record stands alone, so a bad one spoils no other."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache, partial

import polars as pl

from suggestry.data.tables import EVENTS
from suggestry.errors import SuggestryError
from suggestry.ingest.bad_rows import BAD_ROWS
from suggestry.ingest.columns import find_columns, likely_columns
from suggestry.ingest.firehose_objects import Delivery, unpack
from suggestry.ingest.json_records import JsonRecord, split_records
from suggestry.ingest.parsing import Parsed, parse_sheet
from suggestry.ingest.sheets import BrokenLine, UnreadableError, gather
from suggestry.ingest.typed import as_text

_PLACES = 10**9
"""Many objects make one sheet, whose `line` is the object's position times this, plus the record's number."""

Cells = list[str]


def parse_objects(
    objects: Iterable[tuple[Delivery, bytes]], mapping: dict[str, str], event_names: dict[str, str]
) -> Parsed:
    """A bad row's `file` is its object, and its `line` the record's number there, or 0 for the whole object."""
    urls: list[str] = []
    broken: list[BrokenLine] = []
    columns_for = lru_cache(maxsize=1_000)(partial(_columns, mapping))

    def rows() -> Iterator[tuple[int, Cells]]:
        for delivery, content in objects:
            start, faults = len(urls) * _PLACES, list[BrokenLine]()
            urls.append(delivery.url)
            yield from ((start + number, cells) for number, cells in _rows(delivery, content, columns_for, faults))
            broken.extend(replace(fault, line=start + fault.line) for fault in faults)

    schema = dict.fromkeys(EVENTS.columns, pl.String)
    sheet = gather(rows(), lambda chunk: pl.DataFrame(chunk, schema, orient="row"), broken)
    parsed = parse_sheet(sheet, EVENTS, mapping={}, event_names=event_names, now=datetime.now(UTC))
    file = pl.Series("file", urls, pl.String).gather(parsed.bad["line"] // _PLACES)
    return replace(parsed, bad=parsed.bad.with_columns(file, pl.col("line") % _PLACES).select("file", *BAD_ROWS))


def _rows(
    delivery: Delivery,
    content: bytes,
    columns_for: Callable[[tuple[str, ...]], dict[str, str]],
    faults: list[BrokenLine],
) -> Iterator[tuple[int, Cells]]:
    try:
        text = unpack(delivery, content)
    except UnreadableError as error:
        faults.append(BrokenLine(0, str(error), ""))
        return
    for number, record in split_records(text, faults):
        try:
            yield number, _cells(record, columns_for(tuple(record)), delivery.hour)
        except SuggestryError as error:
            faults.append(BrokenLine(number, str(error), as_text(record)))


def _cells(record: JsonRecord, theirs: dict[str, str], hour: datetime) -> Cells:
    cells = dict.fromkeys(EVENTS.columns, "") | {ours: as_text(record[key]) for ours, key in theirs.items()}
    # Not the object's own time, which would make two events of a record that is delivered twice.
    cells["timestamp"] = cells["timestamp"].strip() or hour.isoformat()
    return list(cells.values())


def _columns(mapping: dict[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    """Nobody watches these imports, so a dismissal that was sent as `event_type` must not pass for a save."""
    theirs = find_columns(keys, EVENTS, mapping)
    unused = [key for key in keys if key not in theirs.values()]
    for ours, key in likely_columns(unused, [name for name in ("event", "timestamp") if name not in theirs]).items():
        raise SuggestryError(f'has no {ours}, but has {key!r}: write {ours} = "{key}" under [firehose.map]')
    if "user_id" not in theirs:
        raise SuggestryError("has no user_id: name its key under [firehose.map]")
    return theirs
