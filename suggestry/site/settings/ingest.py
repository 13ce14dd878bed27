"""The `[feeds]`, `[inbox]` and `[firehose]` tables of the settings."""

import codecs
from typing import Literal

from pydantic import Field, field_validator

from suggestry.core.section import Section, unknown
from suggestry.data.tables import EVENTS, TABLES, Table

MAX_FEEDS = 100


class FeedSettings(Section):
    urls: tuple[str, ...] = Field((), max_length=MAX_FEEDS)
    """The addresses of the feeds and sitemaps to poll."""
    every_minutes: int = Field(15, ge=1)
    """How often they are polled."""

    @field_validator("urls")
    @classmethod
    def _name_web_addresses(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        if not all(url.startswith(("http://", "https://")) for url in urls):
            raise ValueError("each must start with https:// or http://")
        return tuple(dict.fromkeys(urls))


class RowSettings(Section):
    """The options of `suggestry import` that apply to rows in any format."""

    where: str | None = None
    """A DuckDB condition. Only the rows that meet it are imported."""
    sql: str | None = None
    """A DuckDB query that reshapes each file, which is the table `file`."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read a date such as 03/04/2024."""


class InboxTableSettings(RowSettings):
    """The options of `suggestry import`, for the files in one table's folder."""

    skip_bad_rows: bool = False
    """Import the good rows, and write the bad ones to `bad-rows/`."""
    list_separator: str | None = Field(None, min_length=1)
    """What lies between a cell's authors or tags."""
    encoding: str = "utf-8-sig"
    """Such as `cp1252` or `utf-16`. The default is UTF-8, with or without a byte-order mark."""
    separator: str | None = Field(None, pattern=r'^[^"\r\n]+$')
    """What lies between a row's values. By default it is found from the file."""
    skip_rows: int | None = Field(None, ge=0)
    """How many lines to pass over above the header."""
    columns: tuple[str, ...] = ()
    """The columns of files that have no header."""
    backslashes: bool = False
    """Whether a quotation mark in a value is escaped with a backslash."""
    sheet: str | None = None
    """Which sheet of a workbook to read."""

    @field_validator("encoding")
    @classmethod
    def _name_an_encoding(cls, encoding: str) -> str:
        try:
            "".encode(encoding)
        except LookupError:
            raise ValueError("name an encoding, such as cp1252 or utf-16") from None
        return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


class InboxSettings(Section):
    events: InboxTableSettings = InboxTableSettings()
    items: InboxTableSettings = InboxTableSettings()
    users: InboxTableSettings = InboxTableSettings()
    follows: InboxTableSettings = InboxTableSettings()
    map: dict[str, dict[str, str]] = Field(default_factory=dict)
    """For each table, the files' name for each of our columns, such as `events = { user_id = "personId" }`."""

    @field_validator("map")
    @classmethod
    def _name_known_columns(cls, maps: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for table, mapping in maps.items():
            if table not in TABLES:
                raise ValueError(unknown("table", table, list(TABLES)))
            _require_columns(TABLES[table], mapping)
        return maps


class FirehoseSettings(RowSettings):
    url: str | None = None
    """The bucket and prefix that the stream delivers to, as `s3://bucket/prefix/`."""
    map: dict[str, str] = Field(default_factory=dict)
    """The key that the site's records use for each of our columns."""
    every_minutes: int = Field(60, ge=1)
    """How often the bucket is polled. New events start a build."""

    @property
    def bucket_and_prefix(self) -> tuple[str, str]:
        bucket, _, prefix = (self.url or "").removeprefix("s3://").partition("/")
        return bucket, prefix

    @field_validator("url")
    @classmethod
    def _name_a_bucket(cls, url: str | None) -> str | None:
        if url is not None and not (url.startswith("s3://") and url.split("/")[2]):
            raise ValueError("write it as s3://bucket/prefix/")
        return url

    @field_validator("map")
    @classmethod
    def _name_known_columns(cls, mapping: dict[str, str]) -> dict[str, str]:
        _require_columns(EVENTS, mapping)
        return mapping


def _require_columns(table: Table, mapping: dict[str, str]) -> None:
    for column in mapping.keys() - table.columns:
        raise ValueError(unknown("column", column, list(table.columns)))
