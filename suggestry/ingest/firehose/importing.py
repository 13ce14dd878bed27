"""The Firehose connector, which imports the events that Kinesis Firehose has delivered to S3."""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import attrgetter

import polars as pl
from botocore.exceptions import (
    ClientError,
    FlexibleChecksumError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)
from more_itertools import constrained_batches

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.data.tables import EVENTS
from suggestry.ingest.connectors import advance_cursor
from suggestry.ingest.firehose.listing import Delivery, S3Client, describe_strays, list_pages, naming_the_cause
from suggestry.ingest.firehose.objects import MAX_OBJECT_BYTES, Record, read_records
from suggestry.ingest.formats.json_records import JsonRecord
from suggestry.ingest.formats.nested import with_fields
from suggestry.ingest.formats.reshaping import result_of, rows_where
from suggestry.ingest.formats.sheets import LINES_IN_A_PART, BrokenLine, UnreadableError, gather
from suggestry.ingest.formats.typed import as_text, frame_of_records
from suggestry.ingest.ledger import by_partition, record_import, store_batches
from suggestry.ingest.rows.bad_rows import with_files, write_bad_rows
from suggestry.ingest.rows.columns import find_columns, likely_columns
from suggestry.ingest.rows.parsing import Parsed, parse_sheet
from suggestry.ingest.rows.times import DateOrder
from suggestry.site.home import Home
from suggestry.site.settings.ingest import FirehoseSettings
from suggestry.storage.eventlog.log import end_of_log
from suggestry.storage.eventlog.tombstones import load_tombstones
from suggestry.storage.notices import notify

_NOT_WHOLE = (IncompleteReadError, ResponseStreamingError, ReadTimeoutError, FlexibleChecksumError)
"""botocore raises these from a body's `read`, and does not try again."""
Cells = list[str]
_BYTES_PER_IMPORT, _OBJECTS_PER_IMPORT = 64 * 2**20, 10_000
_DOWNLOADS_AT_ONCE = 8

logger = logging.getLogger(__name__)


def _client() -> S3Client:
    import boto3  # Only now, so that a site with no Firehose does not wait for it to load.

    return boto3.Session().client("s3")


def download(s3: S3Client, delivery: Delivery) -> bytes | None:
    """An object's bytes, or None if S3 will not give it whole. It then waits for the next time."""
    if delivery.size > MAX_OBJECT_BYTES:
        return b""  # `read_records` refuses it.
    with naming_the_cause(delivery.url):
        try:
            # Only a read of the whole body checks its length and its checksum.
            return bytes(s3.get_object(Bucket=delivery.bucket, Key=delivery.key)["Body"].read())
        except (ClientError, *_NOT_WHOLE) as error:
            logger.warning("%s is left for the next time. %s", delivery.url, error)
            return None


def parse_objects(
    objects: Iterable[tuple[Delivery, bytes]], settings: FirehoseSettings, event_names: dict[str, str]
) -> Parsed:
    """The events in objects. A bad row's `file` is its object, and its `line` the record's number, or 0 for all."""
    urls: list[str] = []
    broken: list[BrokenLine] = []
    absent: set[str] = set()
    columns_for = lru_cache(maxsize=1_000)(partial(_columns, settings.map))

    def rows() -> Iterator[tuple[int, Cells]]:
        for delivery, content in objects:
            start, faults = len(urls) * LINES_IN_A_PART, list[BrokenLine]()
            urls.append(delivery.url)
            records = read_records(delivery.key, delivery.size, content, faults)
            for number, record, logged in _reshaped(records, settings, faults, absent):
                try:
                    yield start + number, _cells(record, columns_for(tuple(record)), logged or delivery.hour)
                except (SuggestryError, UnreadableError) as error:
                    faults.append(BrokenLine(number, str(error), as_text(record)))
            broken.extend(replace(fault, line=start + fault.line) for fault in faults)

    schema = dict.fromkeys(EVENTS.columns, pl.String)
    sheet = gather(rows(), lambda chunk: pl.DataFrame(chunk, schema, orient="row"), broken)
    order = DateOrder(settings.date_order) if settings.date_order else None
    parsed = parse_sheet(sheet, EVENTS, mapping={}, event_names=event_names, now=datetime.now(UTC), date_order=order)
    return replace(parsed, bad=with_files(parsed.bad, urls), absent_keys=frozenset(absent))


def _reshaped(
    records: Iterable[Record], settings: FirehoseSettings, faults: list[BrokenLine], absent: set[str]
) -> Iterable[Record]:
    """One object's records after `where` and `sql`, with a key for each nested field that is mapped."""
    if not (settings.where or settings.sql or any("." in key for key in settings.map.values())):
        return records
    if not (read := list(records)):
        return read
    try:
        sheet = gather(((each.number, each.fields) for each in read), frame_of_records, [])
        sheet = rows_where(sheet, settings.where, optional_keys=True) if settings.where else sheet
        sheet = result_of(sheet, settings.sql, "sql", optional_keys=True) if settings.sql else sheet
        sheet, _ = with_fields(sheet, settings.map.values())
    except (SuggestryError, UnreadableError) as error:
        faults.append(BrokenLine(0, str(error), str(error)))  # It may quote a value, and erasure searches the text.
        return []
    absent |= sheet.absent_keys
    logged = {} if settings.sql else {each.number: each.logged for each in read}
    return (
        Record(number, {key: cell for key, cell in row.items() if cell is not None}, logged.get(number))
        for number, row in zip(sheet.lines, sheet.cells.iter_rows(named=True), strict=True)
    )


def _cells(record: JsonRecord, theirs: dict[str, str], hour: datetime) -> Cells:
    cells = dict.fromkeys(EVENTS.columns, "") | {ours: as_text(record[key]) for ours, key in theirs.items()}
    # The hour in the key stands in for a missing time. Unlike the object's own time, it is the same on a redelivery.
    cells["timestamp"] = cells["timestamp"].strip() or hour.isoformat()
    return list(cells.values())


def _columns(mapping: dict[str, str], keys: tuple[str, ...]) -> dict[str, str]:
    """The key of each column. It is strict, so that a dismissal sent as `event_type` does not pass for a save."""
    theirs = find_columns(keys, EVENTS, mapping)
    unused = [key for key in keys if key not in theirs.values()]
    for ours, key in likely_columns(unused, [name for name in ("event", "timestamp") if name not in theirs]).items():
        raise SuggestryError(f'has no {ours}, but has {key!r}: write {ours} = "{key}" under [firehose.map]')
    if not theirs.keys() & {"user_id", "visitor_id"}:
        raise SuggestryError("has no user_id: name its key under [firehose.map]")
    return theirs


@dataclass
class Taken:
    objects: int = 0
    events: int = 0
    bad_records: int = 0
    erased_records: int = 0
    objects_left: int = 0
    """Objects that could not be downloaded. They are tried again the next time."""


def take_deliveries(home: Home, s3: S3Client | None = None) -> Taken:
    """Import every object that is new. With no `[firehose]` in the settings it does nothing."""
    taken = Taken()
    if not home.settings.firehose.url:
        return taken
    s3 = s3 or _client()
    with home.lock(), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        new, strays = [], []
        for page in list_pages(home, s3):
            new += page.new
            strays += page.strays
        if strays:
            logger.warning("%s", describe_strays(strays))
        for group in constrained_batches(new, _BYTES_PER_IMPORT, _OBJECTS_PER_IMPORT, attrgetter("size"), strict=False):
            contents = dict(zip(group, pool.map(partial(download, s3), group), strict=True))
            if objects := {delivery: content for delivery, content in contents.items() if content is not None}:
                _import(home, objects, taken)
            if left := [delivery.url for delivery in group if delivery not in objects]:
                taken.objects_left += len(left)
                _warn(home, f"S3 would not give {len(left):,} of Firehose's objects, such as {left[0]}.")
    return taken


def _import(home: Home, objects: dict[Delivery, bytes], taken: Taken) -> None:
    """Import the objects' events, and record the objects as taken in the same transaction."""
    settings = home.settings
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    parsed = parse_objects(objects.items(), settings.firehose, settings.events.names)
    parsed = parsed.without_erased(EVENTS, tombstones)
    bad_rows_file = write_bad_rows(home, "firehose", parsed.bad) if parsed.bad.height else None
    problems = {url: f"Bad records: {count}" for url, count in parsed.bad["file"].value_counts().iter_rows()}
    stored = store_batches(home.lake, EVENTS, by_partition(EVENTS, [parsed.rows]))
    source = f"{settings.firehose.url} (objects: {len(objects):,})"
    # An absent key may be a typo in the settings, so these objects are imported again when the settings change.
    to_retry = {each.url for each in objects} if parsed.absent_keys else problems.keys()
    versions = {
        each.url: each.version_with_bad_records(settings.firehose) if each.url in to_retry else each.etag
        for each in objects
    }
    with home.state.write() as db:
        if stored:
            record_import(db, EVENTS.name, [source], stored, log_offset=end_of_log(db))
        advance_cursor(db, ((url, version, problems.get(url)) for url, version in versions.items()))

    taken.objects += len(objects)
    taken.events += parsed.rows.height
    taken.bad_records += parsed.bad.height
    taken.erased_records += parsed.erased
    erased = f" Left out {parsed.erased:,} of erased users." if parsed.erased else ""
    logger.info("Imported %s events from %s.%s", f"{parsed.rows.height:,}", source, erased)
    if parsed.absent_keys:
        logger.info("Some objects lack %s, which was taken for NULL.", ", ".join(sorted(parsed.absent_keys)))
    if bad_rows_file:
        _warn(home, f"{parsed.bad.height:,} of Firehose's records or objects were bad. See {bad_rows_file}.")


def _warn(home: Home, message: str) -> None:
    logger.warning("%s", message)
    notify(home.state, home.settings.notices, f"firehose:{hash_value(message)}", message)
