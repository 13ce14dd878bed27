"""Find the keys of posted events that were meant as columns. Other keys are harmless, and are left out."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from suggestry.data.tables import EVENTS
from suggestry.ingest.columns import letters, likely_columns

MAX_OTHER_KEYS = 1_000
_COLUMNS = {letters(name): name for name in EVENTS.columns}
_ALIKE = 0.87
"""Enough for a slip of one letter, and too much for `client_id` to pass for `client`."""


def misnamed_keys(rows: list[dict[str, Any]]) -> Iterator[str]:
    """A complaint for each key that stands in for a column which its row leaves empty."""
    others = set[str]().union(*rows) - EVENTS.columns.keys()
    if len(others) > MAX_OTHER_KEYS:
        yield f"A post may have {MAX_OTHER_KEYS:,} different keys that are no columns, and this has {len(others):,}"
        return
    meant = {key: _column_meant(key) for key in others}
    for position, row in enumerate(rows if others else ()):
        filled = {key for key, value in row.items() if value is not None and str(value).strip()}
        if complaint := _complaint(filled, {key: meant[key] for key in sorted(filled & others)}):
            yield f"{complaint} - at `$[{position}]`"


def _complaint(filled: Collection[str], others: dict[str, str | None]) -> str | None:
    for key, column in others.items():
        if column and column not in filled:
            return f"The nearest column is `{column}`, and {key!r} is no column"
    # A row with no `event` is a save, which must not befall a dismissal, whatever key it was sent under.
    if others and "event" not in filled:
        return f"There is no `event`, and {min(others)!r} is no column"
    return None


def _column_meant(key: str) -> str | None:
    if alike := get_close_matches(letters(key[:100]), _COLUMNS, n=1, cutoff=_ALIKE):
        return _COLUMNS[alike[0]]
    return next(iter(likely_columns([key], ["event", "timestamp"])), None)
