"""The check that no input has been lost: neither a part of a table, nor a day."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, timedelta

from suggestry.data.activity import without_strays
from suggestry.data.snapshot import Snapshot
from suggestry.releases.validation.measures import Candidate, fell
from suggestry.releases.validation.verdicts import Finding, Measures
from suggestry.site.settings.releases import Thresholds

_DAY = timedelta(days=1)
_DAYS_REMEMBERED = 60
_STRAY_EVENTS, _STRAY_SHARE = 20, 0.1


def input_volume(candidate: Candidate, live: Measures, limits: Thresholds) -> Finding:
    """Look for tables and days that have shrunk. Fewer events only warn if regular readers keep their history.

    So does a quiet day on a new site, if its events were all posted, so that no file of them can have been cut off.
    """
    sizes = candidate.snapshot.summary.drop("now", "middle_rating").row(0, named=True)
    volume = DailyVolume.of(candidate.snapshot)
    kept = candidate.pairing.reading_kept if candidate.pairing else None
    shrunk = [table for table, size in sizes.items() if fell(size, live.get(table), limits.max_fall)]
    short_days = _short_days(volume, candidate.ended_days, live, limits)
    falls = [f"{table} fell from {live[table]:,} to {sizes[table]:,}" for table in shrunk]
    for day, expected in short_days.items():
        events = volume.events.get(day, 0)
        falls.append(f"{day} has {events:,} event{'s' * (events != 1)} where such a day has had at least {expected:,}")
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
        "short_days": [day.isoformat() for day in short_days][-_DAYS_REMEMBERED:],
        "recipe": candidate.recipe,
    }
    had = live.get("days", {})
    is_only_quiet = all(
        candidate.is_settling_on(day) and volume.events.get(day, 0) >= had.get(day.isoformat(), 0) for day in short_days
    )
    return Finding.of(detail, measures, blocks=bool(shrunk) or not is_only_quiet, warns=bool(falls))


def _short_days(
    volume: "DailyVolume", ended_days: Collection[str], live: Measures, limits: Thresholds
) -> dict[date, int]:
    """The days that have far fewer events than they should, each with the number expected.

    A day is judged when it is new and complete, or when it has lost events since the live release. The newest day is
    judged too if it was over when its file came, and should then be as full as the live release's newest day was.
    """
    had = {date.fromisoformat(day): events for day, events in live.get("days", {}).items()}
    busy = {day: events for day, events in had.items() if events >= limits.min_daily_events and day > volume.first_day}
    shrunk = (day for day, events in busy.items() if fell(volume.events.get(day, 0), events, limits.max_daily_fall))
    expected = {day: volume.usual(day) for day in shrunk}
    if live.get("last_complete_day"):
        checked_until = date.fromisoformat(live["last_complete_day"])
        new = {day: volume.usual(day) for day in volume.complete_days_after(checked_until)}
        if (newest := volume.newest_day()) and newest > checked_until and newest.isoformat() in ended_days:
            new.setdefault(newest, round(volume.usual(newest) * replace(volume, events=had).share_of_newest_day()))
        waived = live.get("short_days", ())
        expected |= {day: events for day, events in new.items() if day.isoformat() not in waived}
    return {
        day: events
        for day, events in sorted(expected.items())
        if events >= limits.min_daily_events and fell(volume.events.get(day, 0), events, limits.max_daily_fall)
    }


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

    def share_of_newest_day(self) -> float:
        """The newest day's events as a share of the usual. It is below 1 if a site's files do not end at 00:00 UTC."""
        day = self.newest_day()
        return min(self.events[day] / usual, 1) if day and (usual := self.usual(day)) else 1

    def complete_days_after(self, day: date) -> list[date]:
        last = self.last_complete_day or day
        return [day + (1 + later) * _DAY for later in range((last - day).days)]
