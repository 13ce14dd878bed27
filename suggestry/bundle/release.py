"""Look things up in a candidate or a release, through memory maps of its files."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from suggestry.artifacts.results import Result
from suggestry.bundle.columns import IdColumn, ListColumn, TextColumn, TextListColumn
from suggestry.bundle.first_format import upgraded
from suggestry.bundle.manifests import candidate_id
from suggestry.bundle.settings import OnlineSettings
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.data.opinions import is_liked
from suggestry.models.reasons import explain
from suggestry.storage.lake import Lake

Item = dict[str, Any]
"""A row of the `items` part."""


class StoredList(NamedTuple):
    """Item numbers, best first, with their scores and the numbers of their reasons."""

    items: Indices
    scores: NDArray[np.float32]
    reasons: NDArray[np.uint32]


StoredReason = tuple[str, str | None, str | None, int]
"""The source, the kind of reason, and its evidence: some words, or else an item's number. With no item that is -1."""
_decode_reason = msgspec.json.Decoder(StoredReason).decode


class Reader(NamedTuple):
    seen: Indices = NO_ITEMS
    """Newest first."""
    opinions: NDArray[Any] = NO_ITEMS
    """Of each item seen."""
    own: Indices = NO_ITEMS
    discipline: str = ""
    row: int | None = None

    @property
    def liked(self) -> NDArray[np.bool_]:
        liked: NDArray[np.bool_] = is_liked(self.opinions)
        return liked

    def opinion(self, item: int) -> int | None:
        """None if they have not seen it."""
        found = self.opinions[self.seen == item]
        return int(found[0]) if len(found) else None


class ListIndex:
    """A part that has a list for each id."""

    def __init__(self, part: pa.Table) -> None:
        self.ids = IdColumn(part)
        self._items, self._scores, self._reasons = (ListColumn(part[name]) for name in StoredList._fields)

    def get(self, name: str) -> StoredList | None:
        row = self.ids.find(name)
        return None if row is None else StoredList(self._items[row], self._scores[row], self._reasons[row])


class Release:
    """Finding an id costs O(log n), and no memory of the process's own."""

    def __init__(self, lake: Lake, manifest: Result) -> None:
        self.id, self.manifest = candidate_id(manifest), manifest
        parts = {name: lake.map(part) for name, part in manifest.parts.items()}
        if "listed" not in parts["items"].column_names:
            parts = upgraded(parts)
        self.lists, self.charts = ListIndex(parts["lists"]), ListIndex(parts["charts"])
        self.item_ids = IdColumn(parts["items"])
        self.cards, self.titles = TextColumn(parts["items"]["card"]), TextColumn(parts["items"]["title"])
        self.parts = parts
        self.settings = OnlineSettings.model_validate_json(parts["online"]["settings"][0].as_py())
        self._items, readers, reasons = parts["items"], parts["readers"], parts["reasons"]
        self._similar = [ListColumn(parts["similar"][name]) for name in ("items", "scores")]
        self._user_ids, self._disciplines = IdColumn(readers), TextColumn(readers["discipline"])
        self._seen, self._opinions, self._own = (ListColumn(readers[name]) for name in ("seen", "opinions", "own"))
        self._interests = TextListColumn(readers["interests"])
        self._reasons, self._hidden = TextColumn(reasons["why"]), parts["items"]["hidden"].to_numpy()

    def item(self, number: int) -> Item:
        item: Item = self._items.slice(number, 1).to_pylist()[0]
        return item

    def first_record_of(self, canonical_id: str) -> int | None:
        """It scans the items."""
        row: int = self._items["canonical_id"].index(canonical_id).as_py()
        return row if row >= 0 else None

    def similar(self, number: int) -> tuple[Indices, NDArray[np.float32]]:
        items, scores = self._similar
        return items[number], scores[number]

    def reader(self, user_id: str) -> Reader:
        if (row := self._user_ids.find(user_id)) is None:
            return Reader()
        return Reader(self._seen[row], self._opinions[row], self._own[row], self._disciplines.text(row), row)

    def forget(self, user_id: str) -> None:
        """For this object alone, until the files have been written again without the user."""
        self._user_ids.forgotten.add(user_id)
        self.lists.ids.forgotten.add(user_id)

    def interests(self, reader: Reader) -> list[str]:
        return [] if reader.row is None else self._interests[reader.row]

    def reason(self, row: int) -> StoredReason:
        reason: StoredReason = _decode_reason(self._reasons[row])
        return reason

    def reason_in_words(self, row: int) -> str:
        _, kind, words, item = self.reason(row)
        return explain(kind, words if item < 0 else self.quotable_title(item))

    def quotable_title(self, item: int) -> str | None:
        return None if self._hidden[item] else self.titles.text(item) or None
