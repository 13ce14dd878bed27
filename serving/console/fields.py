"""Read a form's fields, and name a mistake in an editor's words."""

import math
from datetime import UTC, datetime

import msgspec

from suggestry.core.errors import SuggestryError
from suggestry.core.hashing import hash_value


class BadFieldError(SuggestryError):
    pass


def number_in(typed: str, label: str, least: float, most: float, *, whole: bool = False) -> float:
    """The number that was typed. `label` begins the sentence that refuses any other."""
    try:
        number = int(typed) if whole else float(typed)
    except ValueError:
        number = math.nan
    if not least <= number <= most:
        low, high = (f"{limit:,f}".rstrip("0").rstrip(".") for limit in (least, most))
        raise BadFieldError(f"{label} must be a {'whole number' if whole else 'number'} from {low} to {high}.")
    return number


def name_in(typed: str, label: str, longest: int) -> str:
    if not typed.strip():
        raise BadFieldError(f"{label} is missing.")
    if len(typed) > longest or not typed.isprintable():
        raise BadFieldError(f"{label} must be one line of at most {longest:,} characters.")
    return typed


def time_in(typed: str) -> datetime | None:
    """A time with no zone is in UTC, to which the page's script converts the editor's own."""
    try:
        moment = datetime.fromisoformat(typed) if typed else None
    except ValueError:
        raise BadFieldError(f"“{typed[:40]}” is not a time, such as 2027-03-01T18:00.") from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def fingerprint(document: msgspec.Struct) -> str:
    """What a form's hidden field `previewed` holds, to show that this very rule or experiment has been previewed."""
    return hash_value(msgspec.to_builtins(document))
