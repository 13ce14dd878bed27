"""Check many posted items at once, by the rules for the rows of a file."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import polars as pl

from suggestry.data.tables import ITEMS, METADATA_PREFIX, UNMENTIONED
from suggestry.errors import SuggestryError
from suggestry.eventlog.entries import Update
from suggestry.ingest.parsing import parse_sheet
from suggestry.ingest.posts import BadPostError
from suggestry.ingest.sheets import Sheet, UnreadableError
from suggestry.ingest.typed import as_text, frame_of_records

MAX_ITEMS = 1_000
MAX_METADATA = 100
Body = dict[str, Any]


def checked_items(bodies: list[Body], *, whole: bool) -> list[Update]:
    """An update for each body, in their order. If `whole`, columns left out become empty."""
    if len(bodies) > MAX_ITEMS:
        raise BadPostError(f"A request may have {MAX_ITEMS:,} items, and this has {len(bodies):,}.")
    alike: dict[frozenset[str], dict[int, Body]] = defaultdict(dict)
    metadata = []
    for position, body in enumerate(bodies):
        # What `GET` returned can be put back.
        record = {name: value for name, value in body.items() if name not in ("id", "href")}
        metadata.append(record.pop("metadata") if isinstance(record.get("metadata"), dict) else {})
        if type(record.setdefault("item_id", body.get("id"))) not in (str, int):
            raise _refusal(position, "An item needs an `item_id`")
        if len(record) + len(metadata[-1]) > MAX_METADATA + len(ITEMS.columns):
            raise _refusal(position, f"An item may have {MAX_METADATA} columns of the site's own")
        alike[frozenset(record)][position] = record
    updates = {}
    for records in alike.values():
        for position, columns in zip(records, _parsed(records, whole=whole), strict=True):
            columns |= {METADATA_PREFIX + name: as_text(value) or None for name, value in metadata[position].items()}
            if columns.get("hidden") is None:  # Only an explicit `false` clears a takedown.
                columns.pop("hidden", None)
            updates[position] = Update(ITEMS.name, columns.pop("item_id"), columns)
    return [updates[position] for position in sorted(updates)]


def _parsed(records: dict[int, Body], *, whole: bool) -> list[Body]:
    """The typed columns of records that have the same keys."""
    try:
        sheet = Sheet(frame_of_records(list(records.values())), pl.Series(list(records)))
        parsed = parse_sheet(sheet, ITEMS, mapping={"item_id": "item_id"}, event_names={}, now=datetime.now(UTC))
    except (SuggestryError, UnreadableError) as error:
        raise _refusal(min(records), str(error)) from error
    for position, column, cause in parsed.bad.select("line", "column", "cause").iter_rows():
        raise _refusal(position, f"`{column}`: {cause}")
    rows = (ITEMS.complete(parsed.rows) if whole else parsed.rows).drop(UNMENTIONED, METADATA_PREFIX, strict=False)
    return rows.with_columns(pl.col(pl.Datetime).dt.to_string("iso:strict")).to_dicts()


def _refusal(position: int, cause: str) -> BadPostError:
    return BadPostError(f"Nothing was saved. {cause} - at `$[{position}]`")
