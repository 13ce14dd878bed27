"""What is stored about one user, to hand to them."""

from datetime import UTC, datetime
from typing import Any

import polars as pl
from sqlalchemy import Connection, Table, select

from suggestry.bundle.manifests import load_manifest
from suggestry.bundle.release import Release
from suggestry.core.errors import SuggestryError
from suggestry.data.tables import FOLLOWS, ITEMS, METADATA_PREFIX, USERS
from suggestry.data.visitors import by_reader, sign_ins
from suggestry.ingest.current import current_events, current_rows
from suggestry.privacy.devices import device_events
from suggestry.releases.history import live_release
from suggestry.site.home import Home
from suggestry.storage.eventlog.traces import decode_served, time_of, token_of
from suggestry.storage.schema import bounces, digests, link_revocations, notifications, traces, unsubscribed


class UnknownReaderError(SuggestryError):
    pass


def data_about(home: Home, user_id: str) -> dict[str, Any]:
    """A user's data, from every import and post so far. Their followers are other people's data, and are left out."""
    theirs = pl.col("user_id") == user_id
    devices = sign_ins(device_events(home)).filter(owner=user_id)
    events = pl.concat(by_reader(day, devices).filter(theirs) for day in current_events(home))
    written = current_rows(home, ITEMS).filter(pl.col("author_ids").list.contains(user_id))
    profile = current_rows(home, USERS).filter(theirs).drop("user_id")
    found = {
        "user_id": user_id,
        "profile": _with_metadata(profile.row(0, named=True)) if profile.height else None,
        "events": events.drop("user_id", "kind").unique().sort("timestamp", "item_id", "event").to_dicts(),
        "visitor_ids": devices["id"].to_list(),
        "follows": current_rows(home, FOLLOWS).filter(theirs).drop("user_id").to_dicts(),
        "items_written": written["item_id"].to_list(),
        "recommendations": _recommendations(home, user_id),
    }
    with home.state.read() as db:
        return found | {
            "lists_served": [_served(**trace) for trace in _traces(db, user_id, devices)],
            "notifications": [
                {"at": datetime.fromtimestamp(row["moment"], UTC), row["kind"]: row["target"]}
                for row in _rows(db, notifications, user_id)
            ],
            "last_digest": next((row["at"] for row in _rows(db, digests, user_id)), None),
            "items_mailed": [each for row in _rows(db, digests, user_id) for each in row["item_ids"] or ()],
            "unsubscribed": next((row["at"] for row in _rows(db, unsubscribed, user_id)), None),
            "mail_refused": next((row["at"] for row in _rows(db, bounces, user_id)), None),
            "links_revoked": next((row["at"] for row in _rows(db, link_revocations, user_id)), None),
        }


def check_reader_is_known(home: Home, user_id: str) -> None:
    """Raise if nothing is stored under an id, apart from the revocation of its links."""
    with home.state.read() as db:
        if db.scalar(select(traces.c.id).filter_by(user_id=user_id).limit(1)):
            return  # Most readers have been served a list lately, which spares a search of every event.
    if not any(found for name, found in data_about(home, user_id).items() if name not in ("user_id", "links_revoked")):
        raise UnknownReaderError(f"The site knows no reader {user_id!r}. Check the id: nobody else's links have ended.")


def _with_metadata(row: dict[str, Any]) -> dict[str, Any]:
    """A profile with the site's own columns, if there are any, as the object `metadata`."""
    own = {name.removeprefix(METADATA_PREFIX): row[name] for name in row if name.startswith(METADATA_PREFIX)}
    return {name: row[name] for name in row if name in USERS.columns} | ({"metadata": own} if own else {})


def _recommendations(home: Home, user_id: str) -> list[dict[str, str]]:
    with home.state.read() as db:
        manifest = load_manifest(db, live) if (live := live_release(db)) else None
    if not manifest or not (listed := (release := Release(home.lake, manifest)).lists.get(user_id)):
        return []
    return [
        {"item_id": release.item_ids.text(item), "reason": release.reason_in_words(reason)}
        for item, reason in zip(listed.items, listed.reasons, strict=True)
    ]


def _rows(db: Connection, table: Table, user_id: str) -> list[Any]:
    return list(db.execute(select(table).filter_by(user_id=user_id).order_by(*table.primary_key)).mappings())


def _traces(db: Connection, user_id: str, devices: pl.DataFrame) -> list[Any]:
    """The user's traces, and those of each of their devices until the second in which it became shared."""
    found = _rows(db, traces, user_id)
    for device, shared_from in devices.select("id", "shared_from").iter_rows():
        found += [each for each in _rows(db, traces, device) if time_of(each["id"]) < shared_from // 1_000_000]
    return sorted(found, key=lambda each: each["id"])


def _served(**trace: Any) -> dict[str, Any]:
    entries = decode_served(trace["served"])
    return {
        "trace_token": token_of(trace["id"]),
        "at": datetime.fromtimestamp(time_of(trace["id"]), UTC),
        **{name: trace[name] for name in ("client", "device", "route", "variant")},
        "ids": [each.id for each in entries],
        "reasons": [each.reason for each in entries],
    }
