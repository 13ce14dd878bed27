"""The types of the log's entries."""

from collections.abc import Sequence, Set
from typing import Any

import msgspec

from suggestry.data.kinds import OF_A_PERSON


class _Entry(msgspec.Struct, tag_field="type", tag=str.lower, omit_defaults=True, gc=False):
    """An entry of the log, stored as JSON. Times are epoch microseconds."""


class Event(_Entry):
    user_id: str
    item_id: str | None
    event: str
    timestamp: int
    rating: float | None = None
    event_id: str | None = None
    trace_token: str | None = None
    client: str | None = None
    device: str | None = None
    visitor_id: str | None = None
    """The device's id. An event that came with no `user_id` has this id there too."""
    position: int | None = None
    over_quota: bool | None = None
    """If true, it counts for its own reader and in reports, but has no effect on other readers' lists."""


class Update(_Entry):
    """Sets some columns of an item or a user. The site's own are under `metadata.`, and `published` is ISO 8601."""

    table: str
    id: str
    columns: dict[str, Any]


class Follow(_Entry):
    user_id: str
    followed_id: str
    timestamp: int
    removed: bool = False


class Takedown(_Entry):
    """What an imported file says of an item. Builds have it from the file, so only the service reads this."""

    item_id: str
    hidden: bool


class ImportedItem(_Entry):
    """The columns of an item that an import has added or changed, as in `Update`. Only the service reads this."""

    item_id: str
    columns: dict[str, Any]


class ControlChanged(_Entry):
    """A row has been added to the table of controls, upon which the service reads that again."""


class Erase(_Entry):
    """An erasure, upon which readers of the log forget the user. The id is blanked once it is out of every file."""

    user_id: str = ""


Posted = Event | Update | Follow
"""The entries that a build takes in."""
Entry = Posted | Takedown | ImportedItem | ControlChanged | Erase

decode_entry = msgspec.json.Decoder[Entry](Entry).decode
encode_entry = msgspec.json.Encoder().encode

BLANK = encode_entry(Erase())
"""What takes the place of a withdrawn event, or of an erasure that has been scrubbed."""


def _person_in(event: Event) -> str | None:
    return event.item_id if event.event.startswith(OF_A_PERSON) else None


def users_in(entry: Entry) -> Sequence[str]:
    match entry:
        case Event():
            return [each for each in (entry.user_id, entry.visitor_id, _person_in(entry)) if each]
        case Erase():
            return (entry.user_id,)
        case Follow():
            return entry.user_id, entry.followed_id
        case Update():
            return (entry.id,) if entry.table == "users" else entry.columns.get("author_ids") or ()
        case ImportedItem():
            return entry.columns.get("author_ids") or ()
    return ()


def without_users(entry: Entry, user_ids: Set[str]) -> Entry | None:
    """The entry without these users, or None if it is about one of them. An author or a device is just removed."""
    if user_ids.isdisjoint(named := users_in(entry)):
        return entry
    if isinstance(entry, Event) and user_ids.isdisjoint((entry.user_id, _person_in(entry))):
        return msgspec.structs.replace(entry, visitor_id=None)
    if isinstance(entry, ImportedItem) or (isinstance(entry, Update) and entry.table == "items"):
        others = [id_ for id_ in named if id_ not in user_ids]
        return msgspec.structs.replace(entry, columns=entry.columns | {"author_ids": others})
    return Erase() if isinstance(entry, Erase) else None
