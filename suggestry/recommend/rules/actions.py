"""The five kinds of rule, as editors write them."""

from datetime import UTC, datetime
from math import inf
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from suggestry.core.errors import SuggestryError

MAX_POSITION = 100

_EARLIEST, _LATEST = datetime.fromtimestamp(0, UTC), datetime.max.replace(tzinfo=UTC)
_Name = Annotated[str, Meta(min_length=1, max_length=200)]
_Time = Annotated[datetime, Meta(tz=True)]
_Where = Annotated[str, Meta(description="A DuckDB condition on an item's columns.")]
_Readers = Annotated[str, Meta(description="A DuckDB condition on the reader's columns, which a visitor has as NULL.")]
_Client = Annotated[_Name, Meta(description="A client, or a family of them, such as `daily-*`.")]


class BadRuleError(SuggestryError):
    pass


class _Rule(
    msgspec.Struct,
    tag_field="action",
    tag=str.lower,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
):
    client: _Client | None = None
    readers: _Readers | None = None
    since: _Time | None = msgspec.field(default=None, name="from")
    until: _Time | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.until <= self.since:
            raise ValueError("`until` must be later than `from`")
        if any(moment and not _EARLIEST <= moment <= _LATEST for moment in (self.since, self.until)):
            raise ValueError("A time must fall in the years 1970 to 9999, in UTC")

    @property
    def action(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def period(self) -> tuple[float, float]:
        """When it comes into force and when it lapses, in epoch seconds."""
        return self.since.timestamp() if self.since else -inf, self.until.timestamp() if self.until else inf

    def state_at(self, now: float) -> Literal["scheduled", "in_force", "ended"]:
        start, end = self.period
        return "scheduled" if now < start else "in_force" if now < end else "ended"


class Exclude(_Rule, frozen=True):
    """Never show the items that meet a condition."""

    where: _Where


class Require(_Rule, frozen=True):
    """Show only the items that meet a condition."""

    where: _Where


class Boost(_Rule, frozen=True):
    """Multiply the scores of the items that meet a condition."""

    where: _Where
    factor: Annotated[float, Meta(ge=1e-6, le=1e6)]


class Pin(_Rule, frozen=True):
    """Put an item at a rank."""

    item_id: Annotated[str, Meta(min_length=1, max_length=1000)] | int
    position: Annotated[int, Meta(ge=1, le=MAX_POSITION)] = 1


CAPPED_COLUMNS = ("authors", "categories", "language", "source", "tags")
"""The standard columns that a cap can count by. It can also count by any of the site's own."""


class Cap(_Rule, frozen=True):
    """Limit how many of a list's items share a value of a column."""

    by: _Name
    most: Annotated[int, Meta(ge=1)]


Conditional = Exclude | Require | Boost
Rule = Exclude | Require | Boost | Pin | Cap
NamedRules = tuple[tuple[str, Rule], ...]
"""Rules with their ids, oldest first."""


def covers(family: str | None, client: str | None) -> bool:
    """Whether a client, or a whole family of them, is within a family. None stands for every client.

    >>> covers("daily-*", "daily-home"), covers("daily-*", "daily-a*"), covers("daily-*", None), covers("home", "ho*")
    (True, True, False, False)
    """
    if family is None or family.endswith("*"):
        return (client or "").startswith((family or "").removesuffix("*"))
    return client == family


def check_family(family: str) -> None:
    if "*" in family[:-1] or not family.strip():
        raise BadRuleError(f"Give a client's name, or its beginning and a final *, as in daily-*, not “{family}”.")


def rule_of(document: Any) -> Rule:
    """The rule that a decoded JSON document describes."""
    try:
        rule: Rule = msgspec.convert(document, Rule)
    except msgspec.ValidationError as error:
        raise BadRuleError(str(error).replace("`$.", "`")) from None
    return rule
