"""Bring the table of feedback and the running totals up to date, in steps short enough to take beside requests.

Each step is one transaction, which moves the cursor and adds what it has passed. So any number of workers may count,
and any of them may be killed, and still nothing is missed or counted twice.
"""

import time
from collections.abc import Collection, Iterator

from suggestry.analytics.feedback import count_feedback
from suggestry.analytics.running_totals import count_lists, load_cursor, move_cursor
from suggestry.site.home import Home

_SECONDS_AT_A_TIME = 0.03


class Counting:
    """A worker's share of the counting."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._unfinished: Iterator[None] | None = None

    def advance(self, event_names: dict[str, str], clients: Collection[str]) -> bool:
        """Count for a moment, and return whether the pass is unfinished. A backlog takes many calls."""
        end = time.monotonic() + _SECONDS_AT_A_TIME
        steps, self._unfinished = self._unfinished or _one_pass(self._home, event_names, clients), None
        for _ in steps:
            if time.monotonic() > end:
                self._unfinished = steps
                return True
        return False


def count_all(home: Home) -> None:
    """Count everything now, under the event names in the home's settings."""
    adopt_event_names(home)
    for _ in _one_pass(home, home.settings.events.names, home.settings.clients):
        pass


def adopt_event_names(home: Home) -> None:
    """Make every process count under the settings' event names, so that none undoes another's count."""
    with home.state.read() as db:
        if load_cursor(db).event_names == home.settings.events.names:
            return
    with home.state.write() as db:
        move_cursor(db, event_names=home.settings.events.names)


def _one_pass(home: Home, event_names: dict[str, str], clients: Collection[str]) -> Iterator[None]:
    yield from count_lists(home.state, clients)
    yield from count_feedback(home, event_names, clients)
