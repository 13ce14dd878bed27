"""The check that no input has been lost: neither a part of a table, nor a day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from suggestry.data.activity import without_strays
from suggestry.data.snapshot import Snapshot
from suggestry.releases.validation.measures import Candidate, fell
from suggestry.releases.validation.verdicts import Finding, Measures
from suggestry.site.settings.releases import Thresholds

_DAY = timedelta(days=1)
_DAYS_REMEMBERED = 60


def input_volume(candidate: Candidate, live: Measures, limits: Thresholds) -> Finding:
    """Fewer events only warn if regular readers keep their reading, as they do when a log is cleaned."""
    sizes = candidate.snapshot.summary.drop("now", "middle_rating").row(0, named=True)
    volume = DailyVolume.of(candidate.snapshot)
    kept = candidate.pairing.reading_kept if candidate.pairing else None
    shrunk = [table for table, size in sizes.items() if fell(size, live.get(table), limits.max_fall)]
    short_days = list(_short_days(volume, live, limits))
    falls = [f"{table} fell from {live[table]:,} to {sizes[table]:,}" for table in shrunk] + short_days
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
        "recipe": candidate.recipe,
    }
    return Finding.of(detail, measures, blocks=bool(shrunk or short_days), warns=bool(falls))


def _short_days(volume: "DailyVolume", live: Measures, limits: Thresholds) -> Iterator[str]:
    """Days that are new and complete, or that have lost events since the live release, and are far below the usual."""
    had = {date.fromisoformat(day): events for day, events in live.get("days", {}).items()}
    busy = {day: events for day, events in had.items() if events >= limits.min_daily_events and day > volume.first_day}
    days = {day for day, events in busy.items() if fell(volume.events.get(day, 0), events, limits.max_daily_fall)}
    if checked_until := live.get("last_complete_day"):
        days.update(volume.complete_days_after(date.fromisoformat(checked_until)))
    for day in sorted(days):
        events, usual = volume.events.get(day, 0), volume.usual(day)
        if usual >= limits.min_daily_events and fell(events, usual, limits.max_daily_fall):
            yield f"{day} has {events:,} event{'s' * (events != 1)} where such a day has had at least {usual:,}"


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

    def complete_days_after(self, day: date) -> list[date]:
        last = self.last_complete_day or day
        return [day + (1 + later) * _DAY for later in range((last - day).days)]
