"""Cuts: ways of dividing the log into a snapshot to learn from, and held-out reading to predict."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from suggestry.data.activity import end_of_data, without_strays
from suggestry.data.history import since
from suggestry.data.tables import UNDATED

SERVE, EVAL, REPLAY = "serve", "eval", "replay"

SHARES = 20
_TRAINING_SHARES = 3
_FEWEST_PERIODS, _MOST_PERIODS = 3, 12
_VISITS_ENOUGH = 12_000
"""Training periods are added, newest first, until they hold this many visits. A busy site does best on recent ones."""
_FIRST_SHARE = 0.002
"""The first days of a log do not count in its span until they add up to more than this share of the events."""
_FEWEST_REPLAYED = 1_000
_A_MONDAY = date(1970, 1, 5)


@dataclass(frozen=True)
class Cut:
    """Holds out the period from `start` to `end`, or one `share` of the user-item pairs, or nothing."""

    name: str
    start: datetime | None = None
    end: datetime | None = None
    share: int | None = None

    @property
    def held_out(self) -> str | None:
        if self.start:
            return f"the reading from {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M} UTC"
        return None if self.share is None else f"one in {SHARES} of the user-item pairs, drawn by lot"

    def needs(self, day: str) -> bool:
        return self.end is None or day == UNDATED or datetime.fromisoformat(day).replace(tzinfo=UTC) < self.end

    def divide(self, events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events that may be learnt from, and those held out."""
        if self.start:
            later = since(self.start)
            return events.filter(~later), events.filter(later, pl.col("timestamp") < self.end)
        if self.share is None:
            return events, events.clear()
        held = pl.concat_str("user_id", "item_id", separator="\0").hash() % SHARES == self.share
        marked = events.with_columns(held=held)
        return marked.filter(~pl.col("held")).drop("held"), marked.filter("held").drop("held")


def choose_cuts(days: pl.DataFrame, undated: int) -> list[Cut]:
    """`serve`, `eval`, and then training cuts whose held-out parts do not overlap that of `eval`.

    `days` is the log's `daily_activity` with `visits`, the number of users on each day. Training periods start on
    fixed dates, so that tomorrow's build reuses them.
    """
    if (now := end_of_data(days)) is None:
        return _by_share()
    days = without_strays(days, now)
    days = days.filter(pl.col("events").cum_sum() > _FIRST_SHARE * pl.col("events").sum())
    span = (now.date() - days["day"][0]).days + 1
    if span < 5 or days["events"].sum() < undated:
        return _by_share() + _for_replay(days, now)
    period = _period(days, span)
    if days.filter(pl.col("newest") < now - period)["events"].sum() < days["events"].sum() / 4:
        return _by_share() + _for_replay(days, now)

    cuts = [Cut(SERVE), Cut(EVAL, now - period, now + timedelta(microseconds=1))]
    end = _A_MONDAY + ((now - period).date() - _A_MONDAY) // period * period
    visits = 0
    for number in range(1, _MOST_PERIODS + 1):
        start = end - period
        if start <= days["day"][0] or (number > _FEWEST_PERIODS and visits >= _VISITS_ENOUGH):
            break
        visits += int(days.filter(pl.col("day").is_between(start, end, "left"))["visits"].sum())
        cuts.append(Cut(f"train-{start}", datetime.combine(start, time(), UTC), datetime.combine(end, time(), UTC)))
        end = start
    return cuts


def _by_share() -> list[Cut]:
    training = [Cut(f"train-share-{share}", share=share) for share in range(1, _TRAINING_SHARES + 1)]
    return [Cut(SERVE), Cut(EVAL, share=0), *training]


def _for_replay(days: pl.DataFrame, now: datetime) -> list[Cut]:
    """A cut by time for the live ranker, which needs one, on sites whose other cuts hold out random pairs."""
    if days["events"].sum() < _FEWEST_REPLAYED:
        return []
    middle = days.filter(pl.col("events").cum_sum() > pl.col("events").sum() / 3)["day"][0]
    start = datetime.combine(middle, time(), UTC)
    if middle == days["day"][0]:
        start += (days["newest"][0] - start) / 2
    return [Cut(REPLAY, start, now + timedelta(microseconds=1))]


def _period(days: pl.DataFrame, span: int) -> timedelta:
    """The length of a held-out period: a week, or a day if the log is under five weeks. It doubles for sparse logs."""
    if span < 35:
        return timedelta(days=1)
    period, needed = timedelta(weeks=1), min(_VISITS_ENOUGH / 6, days["visits"].sum() / 3)
    while days.filter(pl.col("day") > days["day"][-1] - (_MOST_PERIODS + 1) * period)["visits"].sum() < needed:
        period *= 2
    return period
