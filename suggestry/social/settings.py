"""The settings of the live graph and of notifications."""

from typing import NamedTuple

from pydantic import Field

from suggestry.section import Section

FEWEST_IN_COMMON = 3
"""Items that two users must both have read before one is offered to the other for that."""


class LiveSettings(Section):
    enabled: bool = True
    """Whether lists draw on the live graph."""
    max_share: float = Field(0.8, gt=0, le=0.9)
    """Of a list's places. Each build measures how many, up to this, are best."""
    segments: int = Field(8, ge=2, le=1024)
    """The graph holds this many times 262,144 acts, and then drops the oldest."""


class NotificationSettings(Section):
    enabled: bool = True
    people: int = Field(2, ge=1, le=100)
    """How many of those whom a user follows must act."""
    window_hours: float = Field(24, gt=0, le=24 * 28)
    daily_cap: int = Field(5, ge=1)


class Shares(NamedTuple):
    """Of a list's places. The release has the rest."""

    walk: float = 0.2
    hot: float = 0
