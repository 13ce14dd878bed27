"""What click-through is broken down by, what is counted, and over which days."""

from dataclasses import dataclass
from datetime import date

DIMENSIONS = ("client", "device", "route", "source", "position", "release", "day")
FEEDBACK = {"displayed": "displayed", "in_view": "in_view", "clicks": "click", "saves": "save"}
"""Each count of feedback, and the kind of event that it counts."""
COUNTS = ("served", *FEEDBACK)
RATES = {"click_rate": "clicks", "save_rate": "saves"}
DENOMINATOR = "served"
"""Of both rates. It is the one count that needs no help from a client."""


@dataclass(frozen=True)
class DayRange:
    """A range of UTC days, both ends included."""

    first: date = date.min
    last: date = date.max


ALL_DAYS = DayRange()
