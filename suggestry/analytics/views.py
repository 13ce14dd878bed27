"""What a query can select from."""

from collections.abc import Callable, Iterable

import polars as pl

from suggestry.analytics.served import served_items
from suggestry.analytics.totals import daily_totals
from suggestry.data.filters import filter_follows, filter_items, filter_users
from suggestry.data.tables import FOLLOWS, ITEMS, USERS
from suggestry.errors import SuggestryError
from suggestry.home import Home
from suggestry.ingest.current import current_events, current_rows
from suggestry.releases.export import recommendations
from suggestry.releases.history import live_release


def _live_lists(home: Home) -> list[pl.DataFrame]:
    with home.state.read() as db:
        if not (live := live_release(db)):
            raise SuggestryError("`recommendations` shows the live release, and nothing has been published yet.")
    return [recommendations(home, live)]


VIEWS: dict[str, Callable[[Home], Iterable[pl.DataFrame]]] = {
    "events": current_events,
    "items": lambda home: [filter_items(current_rows(home, ITEMS))],
    "users": lambda home: [filter_users(current_rows(home, USERS))],
    "follows": lambda home: [filter_follows(current_rows(home, FOLLOWS))],
    "served": served_items,
    "click_through": lambda home: [daily_totals(home)],
    "recommendations": _live_lists,
}
