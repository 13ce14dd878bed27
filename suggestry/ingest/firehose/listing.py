"""Firehose's objects in S3, and which of them have not been taken."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from botocore.exceptions import BotoCoreError, ClientError
from sqlalchemy import func, select

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value
from suggestry.ingest.connectors import load_cursor
from suggestry.site.home import Home
from suggestry.site.settings.ingest import FirehoseSettings
from suggestry.storage.schema import deliveries

S3Client = Any
KEYS_A_PAGE, PAGES_A_LOOK = 1_000, 10
_HOURS = [
    re.compile(r"(?:^|/)(\d{4})/(\d\d)/(\d\d)/(\d\d)/"),
    re.compile(r"year=(\d{4})/month=(\d\d?)/day=(\d\d?)/hour=(\d\d?)/"),
    re.compile(r"-\d+-(\d{4})-(\d\d)-(\d\d)-(\d\d)-\d\d-\d\d-[^/]*$"),  # The name that Firehose gives an object.
    re.compile(r"(?:^|/)(\d{4})/(\d\d)/(\d\d)/"),
    re.compile(r"=(\d{4})-(\d\d)-(\d\d)(?:[-T](\d\d)|/hour=(\d\d))?/"),
    re.compile(r"year=(\d{4})/(?:month=(\d\d?)/(?:day=(\d\d?)/)?)?"),
]
_FAILURES = re.compile(r"-failed/")
"""Firehose's own folders, such as `processing-failed/`."""


@dataclass(frozen=True)
class Delivery:
    bucket: str
    key: str
    etag: str
    size: int
    hour: datetime
    """The hour in its key, which is when its records reached Firehose."""

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.key}"

    def version_with_bad_records(self, settings: FirehoseSettings) -> str:
        """A version that includes the settings for parsing, so that changing them imports the object again."""
        others = settings.model_dump(exclude={"url", "map", "every_minutes"}, exclude_defaults=True)
        return f"{self.etag} {hash_value(settings.map | others)}"


class Page(NamedTuple):
    new: list[Delivery]
    strays: list[str]
    """The keys of objects that are not Firehose's deliveries."""
    resume_after: str
    """Empty on the last page."""


def list_pages(home: Home, s3: S3Client, after: str = "") -> Iterator[Page]:
    """The prefix in order of key, from the start or from after a key."""
    settings = home.settings.firehose
    bucket, prefix = settings.bucket_and_prefix
    paging = {"PaginationConfig": {"PageSize": KEYS_A_PAGE}} | ({"StartAfter": after} if after else {})
    with naming_the_cause(str(settings.url)):
        for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **paging):
            listed, strays = [], []
            for found in (contents := page.get("Contents", [])):
                if hour := _hour(found["Key"], prefix):
                    listed.append(Delivery(bucket, found["Key"], found["ETag"], found["Size"], hour))
                elif found["Size"]:
                    strays.append(found["Key"])
            with home.state.read() as db:
                taken = load_cursor(db, [each.url for each in listed])
            new = [
                each
                for each in listed
                if taken.get(each.url) not in (each.etag, each.version_with_bad_records(settings))
            ]
            yield Page(new, strays, contents[-1]["Key"] if page["IsTruncated"] else "")


def look(home: Home, s3: S3Client, sweep_after: str) -> Page:
    """Look for new objects in a bounded number of pages.

    It lists the keys after the last one imported, and then carries on a sweep of the whole prefix for late objects.
    """
    bucket, prefix = home.settings.firehose.bucket_and_prefix
    with home.state.read() as db:
        ours = deliveries.c.url.startswith(f"s3://{bucket}/{prefix}", autoescape=True)
        last = (db.scalar(select(func.max(deliveries.c.url)).where(ours)) or "").removeprefix(f"s3://{bucket}/")
    strays: set[str] = set()
    for start in (last, sweep_after):
        for page in islice(list_pages(home, s3, start), PAGES_A_LOOK):
            strays.update(page.strays)
            if page.new:
                return Page(page.new, sorted(strays), sweep_after)
    return Page([], sorted(strays), page.resume_after)


def describe_strays(strays: list[str]) -> str:
    return f"Left {len(strays):,} objects that are failures or have no date in their keys, such as {strays[0]}."


@contextmanager
def naming_the_cause(url: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise SuggestryError(f"Firehose's {url} cannot be read: {error}") from error


def _hour(key: str, prefix: str) -> datetime | None:
    name = key.removeprefix(prefix)
    is_neighbour = prefix[-1:].isalpha() and not re.match(r"/|\d{4}/|\w+=", name)  # `events-old/`, beside `events`.
    if is_neighbour or _FAILURES.search(name):
        return None
    for pattern in _HOURS:
        with suppress(ValueError):
            if found := pattern.search(name) or pattern.search(key):
                parts = [int(each) for each in found.groups() if each]
                year, month, day, hour = (*parts, *(1, 1, 0)[len(parts) - 1 :])
                return datetime(year, month, day, hour, tzinfo=UTC)
    return None
