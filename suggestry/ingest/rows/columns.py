"""Column matching: find our columns among a file's header or a post's keys."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from suggestry.core.errors import SuggestryError
from suggestry.core.section import unknown
from suggestry.data.tables import EVENTS, Table
from suggestry.ingest.formats.sheets import Sheet

_USUAL_NAMES = {
    "user_id": r"(user|person|reader|member|customer|visitor|follower|u)(id)?",
    "item_id": r"(item|content|article|document|doc|post|product|movie|book)(id)?|id",
    "followed_id": r"(followed|followee|following|friend)(id)?",
    "event": r"(event|action|interaction)(type|name|kind)?|type|kind",
    "timestamp": r"(event)?(time|date|datetime|timestamp)|ts|(created|occurred)(at)?",
}
"""Other systems' names for our columns. They are only suggested in errors, and never matched by themselves."""
_NAMES_SHOWN = 40
MAX_OTHER_KEYS = 1_000
_ALIKE = 0.87
"""The least similarity of a misspelt name. It admits a typo of one letter, but not `client_id` for `client`."""


def match_columns(sheet: Sheet, table: Table, mapping: dict[str, str]) -> dict[str, str]:
    """As `find_columns`, but it refuses a sheet that lacks one that is required or mapped."""
    for ours in mapping:
        if ours not in table.columns:
            raise SuggestryError(f"--map: {unknown(f'column of {table.name}', ours, list(table.columns))}.")
    found = sheet.cells.columns
    matched = find_columns(found, table, mapping)
    for ours, wanted in mapping.items():
        if ours not in matched:
            raise _no_column(sheet, f"{wanted!r} to use as {ours}")
    if missing := _missing(table, matched):
        likely = likely_columns([name for name in found if name not in matched.values()], missing)
        maps = map_options({ours: likely.get(ours, "COLUMN") for ours in missing})
        advice = f" Name the right {'ones' if missing[1:] else 'one'} with {maps}"
        raise _no_column(sheet, " or ".join(missing), advice, knows_header=len(likely) == len(missing))
    return matched


def is_header(names: list[str], table: Table, mapping: dict[str, str]) -> bool:
    """Whether a row names the required columns."""
    found = set(map(letters, names))
    present = {ours for ours in table.columns if letters(mapping.get(ours, ours)) in found}
    return not _missing(table, present)


def _missing(table: Table, present: Collection[str]) -> list[str]:
    return [
        ours for ours in table.required if ours not in present and (ours != "user_id" or "visitor_id" not in present)
    ]


def find_columns(found: Sequence[str], table: Table, mapping: dict[str, str]) -> dict[str, str]:
    """The file's name for each of our columns that it has. `User ID` and `userId` both match `user_id`."""
    matched = {}
    for ours in table.columns:
        wanted = mapping.get(ours, ours)
        free = found if ours in mapping else [name for name in found if name not in mapping.values()]
        matches = [wanted] if wanted in free else [name for name in free if letters(name) == letters(wanted)]
        if len(matches) > 1:
            choice = map_options({ours: matches[0]})
            raise SuggestryError(f"both {matches[0]!r} and {matches[1]!r} could be {ours}. Choose one: {choice}")
        if matches:
            matched[ours] = matches[0]
    return matched


def likely_columns(unused: Sequence[str], missing: Sequence[str]) -> dict[str, str]:
    """For each of our missing columns, an unused one of the file's that goes by a usual name for it."""
    return {
        ours: name
        for ours in missing
        for name in reversed(unused)
        if ours in _USUAL_NAMES and re.fullmatch(_USUAL_NAMES[ours], letters(name))
    }


def map_options(mapping: dict[str, str]) -> str:
    """
    >>> map_options({"user_id": "person", "event": "Event type"})
    "--map user_id=person --map 'event=Event type'"
    """
    return " ".join(f"--map {shlex.quote(f'{ours}={theirs}')}" for ours, theirs in mapping.items())


def _no_column(sheet: Sheet, wanted: str, advice: str = "", *, knows_header: bool = False) -> SuggestryError:
    if not (names := [repr(name[:100]) for name in sheet.cells.columns]):
        return SuggestryError(f"there is no column {wanted}. It is empty.")
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    if sheet.header_line and not knows_header:
        advice += (
            f"\nLine {sheet.header_line} was read as the header. If it is not, pass over the lines above the header "
            "with --skip-rows N or, if there is none, name the columns with --columns."
        )
    if sheet.separator and not knows_header:
        advice += f"\nIts lines were split at {sheet.separator!r}, which --separator changes."
    return SuggestryError(
        f"there is no column {wanted}. Its columns are: {', '.join(names[:_NAMES_SHOWN])}{more}.{advice}"
    )


def letters(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


_COLUMNS = [name for name in EVENTS.columns if name not in ("visitor_id", "over_quota", "user_agent")]
"""The columns that a key may be a typo for. Clients' own `userAgent` or `visitorId` keys do no harm."""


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
    # A row with no `event` counts as a save, which would be wrong for a dismissal sent under another key.
    if others and "event" not in filled:
        return f"There is no `event`, and {min(others)!r} is no column"
    return None


def _column_meant(key: str) -> str | None:
    return misspelt_column(key, _COLUMNS) or next(iter(likely_columns([key], ["event", "timestamp"])), None)


def misspelt_column(key: str, columns: Iterable[str]) -> str | None:
    """The column that a key is a typo for, if any."""
    by_letters = {letters(name): name for name in columns}
    alike = get_close_matches(letters(key[:100]), by_letters, n=1, cutoff=_ALIKE)
    return by_letters[alike[0]] if alike else None
