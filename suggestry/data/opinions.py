"""What events say of whether a user likes an item. Builds and the service share this rule.

The latest opinion decides, so a save undoes an earlier removal but a mere view does not. A `rate` below the middle of
the scale is an opinion against. Where times are equal or absent, the opinion against wins.

An opinion is encoded as a number that grows with its time, and is odd if it is against. A user's verdict on an item is
their largest opinion, so it does not depend on the order in which events arrive.

An `undismiss` is not an opinion itself. It is numbered like a dismissal at its time, and cancels earlier dismissals.
"""

from typing import Any

import polars as pl

from suggestry.data.kinds import ENDORSEMENTS, UNDISMISS, WITHDRAWALS

NO_OPINION = 0
UNSEEN = -1
"""The opinion of an item that the user has not seen. It is lower than any real opinion, and counts as not liked."""
_AGAINST = (*WITHDRAWALS, UNDISMISS)
_ORIGIN = -(2**60)
"""In epoch microseconds, long before any real time."""
_UNDATED = _ORIGIN + 1


def opinion_of(kind: str, rating: float | None, microseconds: int | None, middle: float | None) -> int:
    """One event's opinion.

    >>> is_liked(max(opinion_of("dismiss", None, 1, 3), opinion_of("view", None, 2, 3)))
    False
    """
    if kind not in _AGAINST and kind not in ENDORSEMENTS:
        return NO_OPINION
    found: int = _opinion(
        withdraws=kind in _AGAINST,
        endorses=kind in ENDORSEMENTS,
        rates=kind == "rate",
        is_low=rating is not None and middle is not None and rating < middle,
        moment=_UNDATED if microseconds is None else microseconds,
    )
    return found


def opinion_of_each_event(middle: float | None) -> pl.Expr:
    """`opinion_of` each row's `event`, `rating` and `timestamp`."""
    found: pl.Expr = _opinion(
        withdraws=pl.col("event").is_in(_AGAINST),
        endorses=pl.col("event").is_in(ENDORSEMENTS),
        rates=pl.col("event") == "rate",
        is_low=(pl.col("rating") < pl.lit(middle, pl.Float64)).fill_null(False),
        moment=pl.col("timestamp").dt.epoch("us").fill_null(_UNDATED),
    )
    return found


def is_liked(opinion: Any) -> Any:
    """Whether an opinion is in favour. It takes a number, an array or an expression."""
    return opinion % 2 == 0


def in_favour(opinion: Any) -> Any:
    """The opinion in favour that has the same time as this one."""
    return opinion - opinion % 2


def _opinion(*, withdraws: Any, endorses: Any, rates: Any, is_low: Any, moment: Any) -> Any:
    """The encoding, written with operators that work on both plain values and polars expressions."""
    return (2 * (moment - _ORIGIN) + (withdraws | (rates & is_low))) * (withdraws | endorses)
