"""The summary of an import: what it brings in, what it replaces, and which of its ids the items table lacks."""

from dataclasses import dataclass, field
from datetime import date

import polars as pl

from suggestry.core.errors import SuggestryError
from suggestry.data.filters import filter_items
from suggestry.data.kinds import ABOUT_A_LIST, meanings
from suggestry.data.listed import has_catalogue, known_ids, unlisted
from suggestry.data.merge import merge_batches
from suggestry.data.tables import EVENTS, FOLLOWS, ITEMS, WHOLE, Table
from suggestry.data.urls import by_item
from suggestry.ingest.current import current_rows
from suggestry.ingest.ledger import Batches, batches_by_partition
from suggestry.site.home import Home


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
    """The rows that no model will see, by reason."""


def summarise(table: Table, files: list[pl.DataFrame], event_names: dict[str, str]) -> Summary:
    rows = pl.concat([table.schema.to_frame(), *(table.complete(file).select(*table.schema) for file in files)])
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
        "about a whole list": sum(count for kind, count in kinds.items() if kind in ABOUT_A_LIST),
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


@dataclass(frozen=True)
class Replacement:
    partition: str
    before: int
    after: int


def replacements(home: Home, table: Table, new: dict[str, list[pl.DataFrame]], *, force: bool) -> list[Replacement]:
    with home.state.read() as db:
        old = batches_by_partition(db, table.name)
    changes = []
    for partition, batches in new.items():
        found = old.get(partition, Batches())
        before = merge_batches(table, [home.lake.read(batch) for batch in found.current if batch not in found.posted])
        changes.append(Replacement(partition or table.name, before.height, merge_batches(table, batches).height))
    halved = [change for change in changes if change.after * 2 <= change.before]
    if halved and not force:
        listed = "".join(f"\n  {each.partition}: {each.before:,} rows before, {each.after:,} after" for each in halved)
        raise SuggestryError(
            f"Nothing was imported, because --replace would take away half of the rows or more:{listed}\n"
            "If that is right, pass --force. To add rows instead, leave out --replace."
        )
    return changes


@dataclass(frozen=True, kw_only=True)
class Matching:
    """How events' ids compare with the catalogue. It is all zero where there is none."""

    matched_events: int = 0
    matched_by_url: int = 0
    unlisted_events: int = 0
    unlisted_ids: int = 0
    commonest_unlisted: dict[str, int] = field(default_factory=dict)


def match_catalogue(home: Home, table: Table, files: list[pl.DataFrame]) -> Matching:
    """Match new events with the catalogue or, for a site's first file of items, all stored events with that file."""
    with home.state.read() as db:
        stored = batches_by_partition(db, ITEMS.name).get(WHOLE, Batches())
        sizes = [batch.rows for batch in stored.current if batch not in stored.posted]
        days = batches_by_partition(db, EVENTS.name) if table is ITEMS and not sizes else {}
    if not (days or table is EVENTS):
        return Matching()
    records, events = [current_rows(home, ITEMS)], files
    if table is ITEMS:
        records, sizes = records + files, [file.height for file in files]
        events = [home.lake.read(batch).select("item_id") for day in days.values() for batch in day.current]
    given = pl.concat([EVENTS.schema.to_frame().select("item_id"), *(each.select("item_id") for each in events)])
    items, given = filter_items(merge_batches(ITEMS, records)), given.drop_nulls()
    if items.is_empty() or not has_catalogue(items, ids := by_item(given, items)["item_id"], max(sizes, default=0)):
        return Matching()
    others = unlisted(ids, known_ids(items))
    commonest = others.value_counts().sort("count", "item_id", descending=[True, False]).head(3)
    return Matching(
        matched_events=len(ids) - len(others),
        matched_by_url=int((ids != given["item_id"]).sum()),
        unlisted_events=len(others),
        unlisted_ids=others.n_unique(),
        commonest_unlisted=dict(commonest.iter_rows()),
    )
