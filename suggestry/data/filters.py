"""From raw tables to the rows and columns that models may use."""

import polars as pl

from suggestry.data.kinds import ABOUT_AN_ITEM, CONVERT, SIGN_IN, kind_of_event
from suggestry.data.tables import EARLIER_URLS, EVENTS, FOLLOWS, ITEMS, METADATA_PREFIX, OVER_QUOTA, USERS
from suggestry.data.visitors import about_devices


def filter_events(raw: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    """Conversions, and events about an item or a device, under our names for their kinds.

    Only an event about an item keeps its `item_id`, and only a `rate` keeps its rating.
    """
    others = "timestamp", "rating", "event_id", "visitor_id", "trace_token", "client", "position"
    events = raw.select("user_id", "item_id", kind_of_event(names), *others, OVER_QUOTA)
    has_item = pl.col("event").is_in(ABOUT_AN_ITEM).fill_null(False) & pl.col("item_id").is_not_null()
    events = events.filter(has_item | (pl.col("event") == CONVERT) | about_devices(pl.col("event"))).with_columns(
        pl.when(has_item).then("item_id"), pl.col("event").fill_null(SIGN_IN), pl.when(event="rate").then("rating")
    )
    # Two of a site's event names may map to the same kind, which turns two events into duplicates.
    return events.unique().sort(events.columns)


def filter_items(raw: pl.DataFrame) -> pl.DataFrame:
    """Every item, hidden ones too, with the site's own columns as one JSON object.

    A row that has only `hidden = false` lifts a takedown, and does not create an item.
    """
    is_bare = pl.all_horizontal(pl.exclude("item_id", "hidden").is_null())
    raw = raw.remove(is_bare & ~pl.col("hidden"))
    earlier = pl.col(EARLIER_URLS) if EARLIER_URLS in raw else pl.lit(None, pl.List(pl.String)).alias(EARLIER_URLS)
    return raw.select(*ITEMS.columns, earlier, metadata=_own_columns(raw)).with_columns(
        pl.col("hidden").fill_null(False)
    )


def filter_users(raw: pl.DataFrame) -> pl.DataFrame:
    """Profiles without e-mail addresses, with the site's own columns as one JSON object."""
    return raw.select(*USERS.columns, metadata=_own_columns(raw)).drop("email")


def _own_columns(raw: pl.DataFrame) -> pl.Series | pl.Expr:
    own = {name.removeprefix(METADATA_PREFIX): raw[name] for name in raw.columns if name.startswith(METADATA_PREFIX)}
    return pl.DataFrame(own).to_struct().struct.json_encode() if own else pl.lit(None, pl.String)


def filter_follows(raw: pl.DataFrame) -> pl.DataFrame:
    """Follows, without those of a user by themselves."""
    return raw.filter(pl.col("user_id") != pl.col("followed_id"))


FILTERED = {
    "events": filter_events(EVENTS.schema.to_frame(), {}).schema,
    "items": filter_items(ITEMS.schema.to_frame()).schema,
    "users": filter_users(USERS.schema.to_frame()).schema,
    "follows": FOLLOWS.schema,
}
"""The columns of each filtered table."""
