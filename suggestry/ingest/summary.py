"""What an import brought in."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from suggestry.data.kinds import ABOUT_AN_ITEM, meanings
from suggestry.data.tables import EVENTS, FOLLOWS, ITEMS, Table


@dataclass(frozen=True)
class Summary:
    rows: int
    users: int
    items: int
    first_day: date | None
    last_day: date | None
    undated: int
    """Events with no time."""
    kinds: dict[str, int]
    unknown_events: dict[str, int]
    filtered_out: dict[str, int]
    """The rows that are kept but that no model will see, by reason."""


def summarise(table: Table, files: list[pl.DataFrame], event_names: dict[str, str]) -> Summary:
    rows = pl.concat([table.complete(file).select(*table.columns) for file in files])
    users = [rows[name].unique() for name in ("user_id", "followed_id") if name in rows.columns]
    days = rows.get_column("timestamp", default=pl.Series(dtype=pl.Datetime)).dt.date()
    known = meanings(event_names)
    names: dict[str, int] = dict(rows["event"].value_counts().sort("event").iter_rows()) if table is EVENTS else {}
    unknown = {name: count for name, count in names.items() if name.lower() not in known}
    kinds: dict[str, int] = {}
    for name, count in names.items():
        if kind := known.get(name.lower()):
            kinds[kind] = kinds.get(kind, 0) + count
    filtered_out = {
        "with an unknown event name": sum(unknown.values()),
        "about a whole list": sum(count for kind, count in kinds.items() if kind not in ABOUT_AN_ITEM),
        "of people who follow themselves": (rows["user_id"] == rows["followed_id"]).sum() if table is FOLLOWS else 0,
        "of hidden items": rows["hidden"].sum() if table is ITEMS else 0,
    }
    return Summary(
        rows=rows.height,
        users=pl.concat(users).n_unique() if users else 0,
        items=rows["item_id"].drop_nulls().n_unique() if "item_id" in rows.columns else 0,
        first_day=days.min(),  # type: ignore[arg-type]
        last_day=days.max(),  # type: ignore[arg-type]
        undated=days.null_count() if table is EVENTS else 0,
        kinds=kinds,
        unknown_events=unknown,
        filtered_out={reason: int(count) for reason, count in filtered_out.items() if count},
    )
