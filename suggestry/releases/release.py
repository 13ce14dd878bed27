"""Look things up in a candidate or a release, through memory maps of its files."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from suggestry.models.reasons import ABOUT_AN_ITEM, explain
from suggestry.pipeline.inputs import Result
from suggestry.releases.manifests import candidate_id
from suggestry.storage.lake import Lake

Item = dict[str, Any]
"""A row of the items table, with `metadata` as a dictionary."""


@dataclass(frozen=True)
class Recommendation:
    item: Item
    source: str
    reason: str


class Release:
    """Finding an id costs O(log n), and no memory of the process's own."""

    def __init__(self, lake: Lake, manifest: Result) -> None:
        self.id = candidate_id(manifest)
        self._lists, self._reasons, self._items, self._seen = (
            lake.map(manifest.parts[name]) for name in ("lists", "reasons", "items", "seen")
        )

    def user_ids(self) -> list[str]:
        """Everyone who has a list."""
        return list(self._lists["user_id"].to_pylist())

    def knows(self, user_id: str) -> bool:
        return _find(self._lists, user_id) is not None or _find(self._seen, user_id) is not None

    def item(self, item_id: str) -> Item | None:
        """None if the item is unknown or hidden."""
        row = _find(self._items, item_id)
        return None if row is None or self._items["hidden"][row].as_py() else self._items_at([row])[0]

    def recommendations(self, user_id: str, limit: int) -> list[Recommendation]:
        if (row := _find(self._lists, user_id)) is None:
            return []
        items, reasons = (self._lists[name][row].values[:limit] for name in ("items", "reasons"))
        return [
            Recommendation(item, why["source"], self._explain(why["reason"], why["evidence"]))
            for item, why in zip(self._items_at(items), self._reasons.take(reasons).to_pylist(), strict=True)
        ]

    def history(self, user_id: str, limit: int) -> list[tuple[Item, bool]]:
        """What the user has seen, newest first, and whether they liked it."""
        if (row := _find(self._seen, user_id)) is None:
            return []
        items, liked = (self._seen[name][row].values[:limit] for name in ("items", "liked"))
        return list(zip(self._items_at(items), liked.to_pylist(), strict=True))

    def _items_at(self, rows: "pa.Array | list[int]") -> list[Item]:
        items: list[Item] = self._items.take(rows).to_pylist()
        return [item | {"metadata": json.loads(item["metadata"] or "{}")} for item in items]

    def _explain(self, reason: str | None, evidence: str | None) -> str:
        if reason in ABOUT_AN_ITEM and evidence:
            row = _find(self._items, evidence)
            evidence = None if row is None or self._items["hidden"][row].as_py() else self._items["title"][row].as_py()
        return explain(reason, evidence)


def _find(part: pa.Table, wanted: str) -> int | None:
    ids = part.column(0)
    row = bisect_left(ids, wanted, key=lambda each: each.as_py())
    return row if row < len(ids) and ids[row].as_py() == wanted else None
