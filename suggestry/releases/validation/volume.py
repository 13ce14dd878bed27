"""The check that no input has been lost: neither a part of a table, nor a day."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from suggestry.data.activity import without_strays
from suggestry.data.snapshot import Snapshot
from suggestry.releases.validation.measures import Candidate, fell
from suggestry.releases.validation.verdicts import Finding, Measures
from suggestry.site.settings.releases import Thresholds

_DAY = timedelta(days=1)
_DAYS_REMEMBERED = 60
_STRAY_EVENTS, _STRAY_SHARE = 20, 0.1
_LEEWAY = timedelta(hours=3)
"""How much the time of day at which a site's files end may vary from one night to the next."""


class _Day(NamedTuple):
    day: date
    events: int
    usual: int
    ends: datetime | None = None
    """When a nightly file's 24 hours end. Its `day` is the date that most of them have."""

    def __str__(self) -> str:
        name = f"the day to {self.ends:%Y-%m-%d %H:%M} UTC" if self.ends else self.day
        events = f"{self.events:,} event{'s' * (self.events != 1)}"
        return f"{name} has {events} where such a day has had at least {self.usual:,}"


def input_volume(candidate: Candidate, live: Measures, limits: Thresholds) -> Finding:
    """Look for tables and days that have shrunk. Fewer events only warn if regular readers keep their history.

    So does a quiet day on a new site, if its events were all posted, so that no file of them can have been cut off.
    """
    sizes = candidate.snapshot.summary.drop("now", "middle_rating").row(0, named=True)
    volume = DailyVolume.of(candidate.snapshot)
    kept = candidate.pairing.reading_kept if candidate.pairing else None
    shrunk = [table for table, size in sizes.items() if fell(size, live.get(table), limits.max_fall)]
    files_end = _end_of_files(candidate, volume)
    short_days = [
        each
        for each in (*_days_to_judge(volume, live, limits), *_last_night(candidate, volume, files_end, live))
        if each.usual >= limits.min_daily_events and fell(each.events, each.usual, limits.max_daily_fall)
    ]
    falls = [f"{table} fell from {live[table]:,} to {sizes[table]:,}" for table in shrunk] + list(map(str, short_days))
    detail = f"The input has {', '.join(f'{size:,} {table}' for table, size in sizes.items())}."
    if falls:
        detail = f"The input has shrunk: {'; '.join(falls[:5])}."
    if "events" in shrunk and kept is not None:
        detail += f" Regular readers keep {kept:.0%} of their reading."
        if not fell(kept, 1, limits.max_fall):
            shrunk.remove("events")
    measures = sizes | {
        "last_complete_day": volume.last_complete_day and volume.last_complete_day.isoformat(),
        "days": {day.isoformat(): events for day, events in list(volume.events.items())[-_DAYS_REMEMBERED:]},
        "short_days": [each.day.isoformat() for each in short_days][-_DAYS_REMEMBERED:],
        "files": candidate.files.count,
        "files_end": files_end and files_end.isoformat(),
        "recipe": candidate.recipe,
    }
    had = live.get("days", {})
    is_only_quiet = all(
        candidate.is_settling_on(each.day) and each.events >= had.get(each.day.isoformat(), 0) for each in short_days
    )
    return Finding.of(detail, measures, blocks=bool(shrunk) or not is_only_quiet, warns=bool(falls))


def _days_to_judge(volume: "DailyVolume", live: Measures, limits: Thresholds) -> list[_Day]:
    """The days that are new and complete, and those that have lost events since the live release."""
    had = {date.fromisoformat(day): events for day, events in live.get("days", {}).items()}
    busy = {day: events for day, events in had.items() if events >= limits.min_daily_events and day > volume.first_day}
    days = {day for day, events in busy.items() if fell(volume.events.get(day, 0), events, limits.max_daily_fall)}
    if live.get("last_complete_day"):
        new = volume.complete_days_after(date.fromisoformat(live["last_complete_day"]))
        days |= {day for day in new if day.isoformat() not in live.get("short_days", ())}
    return [_Day(day, volume.events.get(day, 0), volume.usual(day)) for day in sorted(days)]


def _end_of_files(candidate: Candidate, volume: "DailyVolume") -> datetime | None:
    """The newest event of the days that came in files, apart from strays that follow a long gap."""
    newest_day, imported = volume.newest_day() or date.min, candidate.files.imported
    days = candidate.snapshot.days.select("day", "newest").iter_rows()
    end: datetime | None = max((newest for day, newest in days if day <= newest_day and day in imported), default=None)
    if end is None:
        return None
    times = candidate.snapshot.interactions["timestamp"]
    for later in times.filter(times > end):  # A quiet night's file may have only a few events after 00:00 UTC.
        if later - end > _LEEWAY or later.date() not in imported:
            break
        end = later
    return end


def _last_night(candidate: Candidate, volume: "DailyVolume", end: datetime | None, live: Measures) -> list[_Day]:
    """The 24 hours that the newest file should fill, if they were over when it came.

    Nightly files end at about the same time of day, in whichever time zone. So each new file should reach a day further
    than the live release's files did, even if it has been cut off and its events `end` sooner.
    """
    if not (end and live.get("files_end")) or end <= (live_end := datetime.fromisoformat(live["files_end"])):
        return []
    if candidate.files.count == live["files"]:
        return []  # The newer events were posted, on a day that also has a file.
    times = candidate.snapshot.interactions["timestamp"].drop_nulls()
    added, few = times.is_between(live_end, end, "right").sum(), _STRAY_SHARE * volume.usual(end.date())
    if added <= few and (added <= _STRAY_EVENTS or end.date() == live_end.date()):
        return []  # These are late or stray events, and no night's file.
    nights = min(candidate.files.count - live["files"], math.ceil((end - _LEEWAY - live_end) / _DAY))
    due = max(end, live_end + max(nights, 1) * _DAY)
    if candidate.files.imported[end.date()] < due - _LEEWAY:
        return []
    # Times are shifted so that every day ends at the time of day that is due.
    day = (due - _DAY / 2).date()
    shift = datetime.combine(day, time.max, UTC) - due
    events = dict((times + shift).dt.date().value_counts().iter_rows())
    shifted = replace(volume, events=events, first_day=max(volume.first_day, min(events, default=day)))
    return [_Day(day, events.get(day, 0), shifted.usual(day), due)]


@dataclass(frozen=True)
class DailyVolume:
    events: dict[date, int]
    first_day: date
    """When the site really began. Stray dates before it are no measure of a usual day."""
    last_complete_day: date | None

    @classmethod
    def of(cls, snapshot: Snapshot) -> "DailyVolume":
        """Events by day. A day is complete once the data has gone on to the next, or to its own end."""
        events = dict(snapshot.days.select("day", "events").iter_rows())
        if snapshot.now is None:
            return cls(events, date.max, None)
        complete = [snapshot.now.date() - _DAY, *(day for day in events if day + _DAY in events)]
        return cls(events, without_strays(snapshot.days, snapshot.now)["day"][0], max(complete))

    def usual(self, day: date) -> int:
        """The quietest of the last four such weekdays or, in a site's first week, of the days so far."""
        for earlier in ([day - 7 * weeks * _DAY for weeks in range(1, 5)], [day - days * _DAY for days in range(1, 7)]):
            if counts := [self.events.get(each, 0) for each in earlier if each >= self.first_day]:
                return min(counts)
        return 0

    def newest_day(self) -> date | None:
        """The last day that has more than a few stray or test events."""
        few = ((day, min(_STRAY_EVENTS, _STRAY_SHARE * self.usual(day))) for day in sorted(self.events, reverse=True))
        return next((day for day, strays in few if self.events[day] > strays), None)

    def complete_days_after(self, day: date) -> list[date]:
        last = self.last_complete_day or day
        return [day + (1 + later) * _DAY for later in range((last - day).days)]
