"""The kinds of event, and how a site's own event names map onto them."""

import polars as pl
from pydantic import field_validator

from suggestry.core.section import Section, unknown

CLICK = "click"
GLANCES = ("view", CLICK)
ENDORSEMENTS = ("like", "save", "share", "comment", "rate")
FINISH = "finish"
"""The reader read the item through."""
READS = (*GLANCES, FINISH)
"""The kinds that show interest without giving an opinion."""
INTEREST = (*GLANCES, *ENDORSEMENTS, FINISH)
"""Releases store a kind as its place here, so a new kind goes last."""
PUBLIC_CODES = [INTEREST.index(kind) for kind in ("like", "share", "comment")]
"""The codes of the events that other users may be told about. A kind's code is its position in `INTEREST`."""
DISMISS, UNDISMISS = "dismiss", "undismiss"
WITHDRAWALS = ("remove", DISMISS)
OPINIONS = (*ENDORSEMENTS, *WITHDRAWALS, UNDISMISS)
SAVING = ("save", "remove")
"""The latest of these says whether an item is among a user's saved ones."""
IMPRESSIONS = ("displayed", "in_view")
ABOUT_AN_ITEM = READS + OPINIONS + IMPRESSIONS
ABOUT_A_LIST = ("received", "more")
SIGN_IN, SHARED_DEVICE = "sign_in", "shared_device"
CONVERT = "convert"
"""The reader subscribed, registered or paid. It needs no item, and does not count as reading one."""
KINDS = (*ABOUT_AN_ITEM, *ABOUT_A_LIST, CONVERT, SIGN_IN, SHARED_DEVICE)
OF_A_PERSON = "person:"
"""A prefix of an event's name, which says that its `item_id` is a user's id. Only click-through uses such events."""
_EVENT = pl.col("event")
IS_IMPRESSION = _EVENT.is_in(IMPRESSIONS)
IS_CLICK = _EVENT.is_in(INTEREST) & (pl.col("trace_token").is_not_null() | (_EVENT == CLICK))
"""To click rates, any read that has a list's trace token is a click."""


class EventSettings(Section):
    names: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    """The site's own event names, each with the kind that it means. Case does not matter."""
    rating_scale: tuple[float, float] | None = None
    """The lowest and highest rating. By default, those found in the data."""

    @field_validator("names")
    @classmethod
    def _map_onto_known_kinds(cls, names: dict[str, str]) -> dict[str, str]:
        for kind in names.values():
            if kind not in KINDS:
                raise ValueError(unknown("kind of event", kind, list(KINDS)))
        return names

    @field_validator("rating_scale")
    @classmethod
    def _run_upwards(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as [1, 5]")
        return scale


def meanings(names: dict[str, str]) -> dict[str, str]:
    """The kind of each known name, in lower case."""
    return {kind: kind for kind in KINDS} | {name.lower(): kind for name, kind in names.items()}


def kind_of_event(names: dict[str, str], event: pl.Expr = _EVENT) -> pl.Expr:
    """The kind that each raw `event` means, or null if its name is unknown."""
    return event.str.to_lowercase().replace_strict(meanings(names), default=None, return_dtype=pl.String)


def count_unknown_names(events: pl.DataFrame, names: dict[str, str]) -> dict[str, int]:
    events = events.remove(pl.col("event").str.starts_with(OF_A_PERSON))
    return dict(events.filter(kind_of_event(names).is_null()).group_by("event").len().sort("event").iter_rows())


def describe_counts(counts: dict[str, int], most: int = 12) -> str:
    """
    >>> describe_counts({"veiw": 1200, "lik": 3})
    "'veiw' (1,200), 'lik' (3)"
    """
    commonest = sorted(counts, key=lambda name: (-counts[name], name))
    listed = ", ".join(f"{name!r} ({counts[name]:,})" for name in commonest[:most])
    return listed + (f" and {len(counts) - most:,} more" if len(counts) > most else "")
