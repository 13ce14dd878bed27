"""What click-through is broken down by, what is counted, and over which days."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from suggestry.core.errors import SuggestryError

DIMENSIONS = ("client", "device", "route", "source", "position", "release", "day")
ITEM = "item"
"""A further dimension, which the daily totals do not keep. It is counted from the traces alone."""
FEEDBACK = {
    "displayed": "displayed",
    "in_view": "in_view",
    "clicks": "click",
    "saves": "save",
    "finishes": "finish",
    "conversions": "convert",
}
"""Each count of feedback, and the kind of event that it counts."""
COUNTS = ("served", *FEEDBACK)
RATES = {"click_rate": "clicks", "save_rate": "saves", "finish_rate": "finishes", "conversion_rate": "conversions"}
DENOMINATOR = "served"
"""The denominator of every rate. It is the one count that no client has to report."""


@dataclass(frozen=True)
class DayRange:
    """A range of UTC days, both ends included."""

    first: date = date.min
    last: date = date.max


ALL_DAYS = DayRange()


def parse_day(text: str, today: date) -> date:
    """A day as people write it.

    >>> [str(parse_day(text, date(2025, 3, 9))) for text in ("2025-3-1", "today", "Yesterday", "7 days ago")]
    ['2025-03-01', '2025-03-09', '2025-03-08', '2025-03-02']
    """
    try:
        match text.lower().split():
            case ["today"]:
                return today
            case ["yesterday"]:
                return today - timedelta(1)
            case [number, "day" | "days", "ago"] if number.isdecimal():
                return today - timedelta(int(number))
        return datetime.strptime(text, "%Y-%m-%d").replace(tzinfo=UTC).date()
    except (ValueError, OverflowError):
        raise SuggestryError(f"{text!r} is not a day. Write 2025-03-01, today, yesterday or '7 days ago'.") from None
