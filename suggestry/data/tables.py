"""The four input tables. Their column names are fixed here."""

from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

TIME = pl.Datetime("us", "UTC")
METADATA_PREFIX = "metadata."
"""Marks, in raw items and users, the columns that are the site's own."""

UNMENTIONED = "unmentioned"
"""In a batch of items or users, the column that lists the fields which a row leaves unchanged."""

EARLIER_URLS = "earlier_urls"
"""In merged items, the column that lists the other addresses which an item has had."""

REMOVED = "removed"
"""In a batch of follows, the column that marks unfollows."""

MAX_POSITION = 1_000_000

OVER_QUOTA = pl.col("over_quota").fill_null(False)
"""Whether an event counts for its own reader and in reports, but must have no effect on other readers' lists."""

ANYONE = ""
"""The user id of a visitor about whom nothing is known. No real user can have it."""

UNDATED = "undated"
"""The partition of events that have no time."""
WHOLE = ""
"""The only partition of anything that is not partitioned."""


class Cell(Enum):
    """What a column holds, which decides how its text is read."""

    ID = auto()
    TEXT = auto()
    PROSE = auto()
    """Text that may come as HTML."""
    LIST = auto()
    NAMES = auto()
    """A list of prose."""
    LABELS = auto()
    """A list of prose that commas may separate."""
    VECTOR = auto()
    NUMBER = auto()
    POSITION = auto()
    """A rank in a list, from 1."""
    FLAG = auto()
    PAST_TIME = auto()
    DATE = auto()

    @property
    def dtype(self) -> pl.DataType:
        return {
            Cell.LIST: pl.List(pl.String),
            Cell.NAMES: pl.List(pl.String),
            Cell.LABELS: pl.List(pl.String),
            Cell.VECTOR: pl.List(pl.Float32),
            Cell.NUMBER: pl.Float64(),
            Cell.POSITION: pl.Int32(),
            Cell.FLAG: pl.Boolean(),
            Cell.PAST_TIME: TIME,
            Cell.DATE: TIME,
        }.get(self, pl.String())


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    required: tuple[str, ...]
    columns: dict[str, Cell]
    unstored: tuple[str, ...] = ()
    """The columns that are read, and then dropped."""
    keeps_others: bool = False
    """Whether any other columns are kept, as the site's own."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: cell.dtype for name, cell in self.columns.items() if name not in self.unstored})

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The table's columns in order, null where `rows` lacks them, and then any others."""
        return pl.concat([self.schema.to_frame(), rows], how="diagonal")


EVENTS = Table(
    "events",
    required=("user_id", "item_id"),
    columns={
        "user_id": Cell.ID,
        "item_id": Cell.ID,
        "event": Cell.TEXT,
        "timestamp": Cell.PAST_TIME,
        "rating": Cell.NUMBER,
        "event_id": Cell.ID,
        "trace_token": Cell.TEXT,
        "client": Cell.TEXT,
        "device": Cell.TEXT,
        "visitor_id": Cell.ID,
        "position": Cell.POSITION,
        "over_quota": Cell.FLAG,
        "user_agent": Cell.TEXT,
    },
    unstored=("user_agent",),
)
ITEMS = Table(
    "items",
    required=("item_id",),
    columns={
        "item_id": Cell.ID,
        "title": Cell.PROSE,
        "text": Cell.PROSE,
        "authors": Cell.NAMES,
        "author_ids": Cell.LIST,
        "canonical_id": Cell.ID,
        "tags": Cell.LABELS,
        "categories": Cell.LABELS,
        "source": Cell.PROSE,
        "language": Cell.TEXT,
        "published": Cell.DATE,
        "url": Cell.TEXT,
        "hidden": Cell.FLAG,
        "image": Cell.TEXT,
        "embedding": Cell.VECTOR,
    },
    keeps_others=True,
)
USERS = Table(
    "users",
    required=("user_id",),
    columns={
        "user_id": Cell.ID,
        "discipline": Cell.TEXT,
        "interests": Cell.LABELS,
        "language": Cell.TEXT,
        "email": Cell.TEXT,
    },
    keeps_others=True,
)
FOLLOWS = Table(
    "follows",
    required=("user_id", "followed_id"),
    columns={"user_id": Cell.ID, "followed_id": Cell.ID, "timestamp": Cell.PAST_TIME},
)

TABLES = {table.name: table for table in (EVENTS, ITEMS, USERS, FOLLOWS)}
