"""The objects that Firehose has delivered to S3, and which of them have been taken."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    FlexibleChecksumError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)
from sqlalchemy import Connection, select

from suggestry.core.hashing import hash_value
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.ingest.sheets import UnreadableError
from suggestry.settings.ingest import FirehoseSettings
from suggestry.storage.schema import deliveries

S3Client = Any

MAX_OBJECT_BYTES = 512 * 2**20
"""Unzipped. Firehose's largest buffer is a quarter of this."""
_HOUR_FOLDER = re.compile(r"/?(\d{4}/\d\d/\d\d/\d\d)/.")
_GZIP_MAGIC = b"\x1f\x8b"
_NOT_WHOLE = (IncompleteReadError, ResponseStreamingError, ReadTimeoutError, FlexibleChecksumError)
"""botocore raises these from a body's `read`, and does not try again."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    bucket: str
    key: str
    etag: str
    size: int
    hour: datetime
    """That of its folder, which is when its records reached Firehose."""

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


def new_deliveries(home: Home, s3: S3Client) -> list[Delivery]:
    """In order of key. Any cursor, by key or by time of change, would pass over objects that arrive late."""
    settings = home.settings.firehose
    with home.state.read() as db:
        taken = {url: etag for url, etag in db.execute(select(deliveries.c.url, deliveries.c.etag))}  # noqa: C416
    listed = _list(s3, settings.url) if settings.url else ()
    return [each for each in listed if taken.get(each.url) not in (each.etag, _as_mapped(each, settings))]


def remember(db: Connection, taken: list[Delivery], problems: dict[str, str], settings: FirehoseSettings) -> None:
    rows = [
        {
            "url": each.url,
            "etag": _as_mapped(each, settings) if each.url in problems else each.etag,
            "problem": problems.get(each.url),
        }
        for each in taken
    ]
    db.execute(deliveries.delete().where(deliveries.c.url.in_([each.url for each in taken])))
    db.execute(deliveries.insert(), rows)


def download(s3: S3Client, delivery: Delivery) -> bytes | None:
    """Nothing if S3 will not give this one object whole. It then waits for the next time."""
    if delivery.size > MAX_OBJECT_BYTES:
        return b""  # `unpack` refuses it.
    with _naming_the_cause(delivery.url):
        try:
            # Only a read of the whole body checks its length and its checksum.
            return bytes(s3.get_object(Bucket=delivery.bucket, Key=delivery.key)["Body"].read())
        except (ClientError, *_NOT_WHOLE) as error:
            logger.warning("%s is left for the next time. %s", delivery.url, error)
            return None


def unpack(delivery: Delivery, content: bytes) -> str:
    """Firehose names an object `.gz` only if it did the zipping itself, so the name is no guide."""
    try:
        if content.startswith(_GZIP_MAGIC):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_OBJECT_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadableError("this is not a whole gzip file") from error
    if max(delivery.size, len(content)) > MAX_OBJECT_BYTES:
        raise UnreadableError(f"it holds more than {MAX_OBJECT_BYTES // 2**20} MB")
    return content.decode("utf-8-sig", "surrogateescape")  # Bytes that are not UTF-8 spoil only their own record.


def _as_mapped(delivery: Delivery, settings: FirehoseSettings) -> str:
    """An object with bad records is remembered together with the map, so that mending the map takes it again."""
    return f"{delivery.etag} {hash_value(settings.map)}"


def _list(s3: S3Client, url: str) -> Iterator[Delivery]:
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    strays = []
    with _naming_the_cause(url):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for found in page.get("Contents", []):
                if hour := _hour(found["Key"].removeprefix(prefix)):
                    yield Delivery(bucket, found["Key"], found["ETag"], found["Size"], hour)
                elif found["Size"]:
                    strays.append(found["Key"])
    if strays:
        logger.warning(
            "Not taken, being outside YYYY/MM/DD/HH/ in %s: %s objects, such as %s.", url, len(strays), strays[0]
        )


def _hour(name: str) -> datetime | None:
    with suppress(ValueError):
        if folder := _HOUR_FOLDER.match(name):
            year, month, day, hour = map(int, folder[1].split("/"))
            return datetime(year, month, day, hour, tzinfo=UTC)
    return None


@contextmanager
def _naming_the_cause(url: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise SuggestryError(f"Firehose's {url} cannot be read: {error}") from error
