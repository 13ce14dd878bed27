"""Import the events that Kinesis Firehose has delivered to S3."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from suggestry.core.hashing import hash_value
from suggestry.data.tables import EVENTS
from suggestry.eventlog.log import end_of_log
from suggestry.eventlog.tombstones import load_tombstones
from suggestry.home import Home
from suggestry.ingest.bad_rows import write_bad_rows
from suggestry.ingest.batches import by_partition, store_batches
from suggestry.ingest.firehose_objects import Delivery, S3Client, download, new_deliveries, remember
from suggestry.ingest.firehose_records import parse_objects
from suggestry.ingest.ledger import record_import
from suggestry.notices import notify

_BYTES_AN_IMPORT, _OBJECTS_AN_IMPORT = 64 * 2**20, 10_000
_DOWNLOADS_AT_ONCE = 8

logger = logging.getLogger(__name__)


@dataclass
class Taken:
    objects: int = 0
    events: int = 0
    bad_records: int = 0
    erased_records: int = 0
    objects_left: int = 0
    """Those that S3 would not give. They are tried again the next time."""


def take_deliveries(home: Home, s3: S3Client | None = None) -> Taken:
    """Import every object that is new. With no `[firehose]` in the settings it does nothing."""
    taken = Taken()
    if not home.settings.firehose.url:
        return taken
    if s3 is None:
        import boto3

        s3 = boto3.Session().client("s3")
    with home.lock(), ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
        for group in _groups(new_deliveries(home, s3)):
            contents = dict(zip(group, pool.map(partial(download, s3), group), strict=True))
            if objects := {delivery: content for delivery, content in contents.items() if content is not None}:
                _import(home, objects, taken)
            if left := [delivery.url for delivery in group if delivery not in objects]:
                taken.objects_left += len(left)
                _tell(home, f"S3 would not give {len(left):,} of Firehose's objects, such as {left[0]}.")
    return taken


def _groups(deliveries: list[Delivery]) -> Iterator[list[Delivery]]:
    group: list[Delivery] = []
    size = 0
    for delivery in deliveries:
        if group and (size + delivery.size > _BYTES_AN_IMPORT or len(group) == _OBJECTS_AN_IMPORT):
            yield group
            group, size = [], 0
        group.append(delivery)
        size += delivery.size
    if group:
        yield group


def _import(home: Home, objects: dict[Delivery, bytes], taken: Taken) -> None:
    """One import, which remembers its objects in the transaction that makes their events count."""
    settings = home.settings
    with home.state.read() as db:
        tombstones = load_tombstones(db)
    parsed = parse_objects(objects.items(), settings.firehose.map, settings.events.names).without_erased(
        EVENTS, tombstones
    )
    bad_rows_file = write_bad_rows(home, "firehose", parsed.bad) if parsed.bad.height else None
    problems = {url: f"Bad records: {count}" for url, count in parsed.bad["file"].value_counts().iter_rows()}
    stored = store_batches(home.lake, EVENTS, by_partition(EVENTS, [parsed.rows]))
    source = f"{settings.firehose.url} (objects: {len(objects):,})"
    with home.state.write() as db:
        if stored:
            record_import(db, EVENTS.name, [source], stored, log_offset=end_of_log(db))
        remember(db, list(objects), problems, settings.firehose)

    taken.objects += len(objects)
    taken.events += parsed.rows.height
    taken.bad_records += parsed.bad.height
    taken.erased_records += parsed.erased
    erased = f" Left out {parsed.erased:,} of erased users." if parsed.erased else ""
    logger.info("Imported %s events from %s.%s", f"{parsed.rows.height:,}", source, erased)
    if bad_rows_file:
        _tell(home, f"{parsed.bad.height:,} of Firehose's records or objects were bad. See {bad_rows_file}.")


def _tell(home: Home, message: str) -> None:
    logger.warning("%s", message)
    notify(home.state, home.settings.notices, f"firehose:{hash_value(message)}", message)
