"""Check the items and users that are put or patched, by the rules for the rows of a file."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data.tables import ITEMS, METADATA_PREFIX, UNMENTIONED, USERS, Table
from suggestry.ingest.formats.sheets import Sheet, UnreadableError
from suggestry.ingest.formats.typed import as_text, frame_of_records
from suggestry.ingest.posts.writing import BadPostError
from suggestry.ingest.rows.columns import misspelt_column
from suggestry.ingest.rows.parsing import parse_sheet
from suggestry.storage.eventlog.entries import Update

MAX_ITEMS = 1_000
MAX_METADATA = 100
Body = dict[str, Any]


class _BadBodyError(BadPostError):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


def checked_update(table: Table, record_id: str, body: Body, *, whole: bool) -> Update:
    """The update of one item or user. If `whole`, columns left out become empty."""
    (key,) = table.required
    return _updates(table, [body | {key: record_id}], whole=whole)[0]


def checked_items(bodies: list[Body], *, whole: bool) -> list[Update]:
    """The updates of many items, each of which carries its own id."""
    if len(bodies) > MAX_ITEMS:
        raise BadPostError(f"A request may have {MAX_ITEMS:,} items, and this has {len(bodies):,}.")
    try:
        return _updates(ITEMS, bodies, whole=whole)
    except _BadBodyError as error:
        raise BadPostError(f"Nothing was saved. {error} - at `$[{error.position}]`") from error


def _updates(table: Table, bodies: list[Body], *, whole: bool) -> list[Update]:
    (key,) = table.required
    alike: dict[frozenset[str], dict[int, Body]] = defaultdict(dict)
    metadata = []
    for position, body in enumerate(bodies):
        # What `GET` returned can be put back.
        record = {name: value for name, value in body.items() if name not in ("id", "href")}
        metadata.append(record.pop("metadata") if isinstance(record.get("metadata"), dict) else {})
        if type(record.setdefault(key, body.get("id"))) not in (str, int):
            raise _BadBodyError(position, f"An item needs an `{key}`")
        if len(record) + len(metadata[-1]) > MAX_METADATA + len(table.columns):
            raise _BadBodyError(position, f"An item or a user may have {MAX_METADATA} columns of the site's own")
        alike[frozenset(record)][position] = record
    updates = {}
    for records in alike.values():
        for position, columns in zip(records, _parsed(table, records, whole=whole), strict=True):
            columns |= {METADATA_PREFIX + name: as_text(value) or None for name, value in metadata[position].items()}
            if columns.get("hidden") is None:  # Only an explicit `false` clears a takedown.
                columns.pop("hidden", None)
            updates[position] = Update(table.name, str(records[position][key]), columns)
    return [updates[position] for position in sorted(updates)]


def _parsed(table: Table, records: dict[int, Body], *, whole: bool) -> list[Body]:
    """The typed columns of records that have the same keys."""
    (key,), first = table.required, min(records)
    try:
        sheet = Sheet(frame_of_records(list(records.values())), pl.Series(list(records)))
        parsed = parse_sheet(sheet, table, mapping={key: key}, event_names={}, now=datetime.now(UTC))
    except (SuggestryError, UnreadableError) as error:
        raise _BadBodyError(first, f"The body cannot be used: {error}") from error
    for position, column, cause in parsed.bad.select("line", "column", "cause").iter_rows():
        raise _BadBodyError(position, f"`{column}`: {cause}")
    own = [name.removeprefix(METADATA_PREFIX) for name in parsed.rows.columns if name.startswith(METADATA_PREFIX)]
    for name in own if table is USERS else ():
        if meant := misspelt_column(name, USERS.columns):
            advice = "If it is a column of your own, send it inside `metadata`."
            raise _BadBodyError(first, f"Users have no {name!r}, and the nearest column is `{meant}`. {advice}")
    rows = table.complete(parsed.rows) if whole else parsed.rows
    rows = rows.with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict"))
    others = (key, UNMENTIONED, METADATA_PREFIX)
    return [{name: value for name, value in row.items() if name not in others} for row in rows.to_dicts()]
