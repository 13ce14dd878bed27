"""A candidate or a release, opened for lookups."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.bundle.columns import IdColumn, ListColumn, TextColumn
from suggestry.bundle.manifests import FORMAT, candidate_id, format_of
from suggestry.bundle.part import Contents, Tables
from suggestry.bundle.parts import PARTS, BuiltTables
from suggestry.bundle.parts.lists import ListIndex, StoredReason, decode_reason
from suggestry.bundle.parts.readers import ReaderIndex
from suggestry.bundle.settings import OnlineSettings
from suggestry.core.arrays import Indices
from suggestry.models.reasons import explain
from suggestry.storage.artifacts.results import Result
from suggestry.storage.lake import Lake

Item = dict[str, Any]
"""A row of the `items` table."""


class Release:
    """The tables of a release, memory-mapped from a lake or passed in.

    Finding an id is O(log n), with no index to load.
    """

    def __init__(self, source: Lake | Tables, manifest: Result) -> None:
        self.id, self.manifest = candidate_id(manifest), manifest
        stored = (
            {name: source.map(file) for name, file in manifest.parts.items()} if isinstance(source, Lake) else source
        )
        self.parts = tables = dict(stored)
        for part in PARTS:
            if part.upgrade and (format_of(manifest) == 1 or part.tables[0] not in stored):
                tables |= part.upgrade(stored)
        self.settings = OnlineSettings.model_validate_json(tables["online"]["settings"][0].as_py())
        self.log_offset: int = manifest.facts["log_offset"]
        self.now = datetime.fromisoformat(now).timestamp() if (now := manifest.facts["now"]) else None
        """The end of the data that the release was built from, in epoch seconds."""
        self.headlines = ListColumn(tables["headlines"]["terms"])
        self.lists, self.charts = ListIndex(tables["lists"]), ListIndex(tables["charts"])
        self._items, self._readers = items, readers = tables["items"], ReaderIndex(tables["readers"])
        self.reader, self.interests, self.user_ids = readers.reader, readers.interests, readers.ids
        self.profiles, self.own_columns = readers.profiles, readers.own_columns
        self.may_have_seen = readers.may_have_seen
        self.item_ids, self.cards, self.titles = IdColumn(items), TextColumn(items["card"]), TextColumn(items["title"])
        self._similar = [ListColumn(tables["similar"][name]) for name in ("items", "scores")]
        reasons, self._hidden = TextColumn(tables["reasons"]["why"]), items["hidden"].to_numpy()
        self.reason: Callable[[int], StoredReason] = lru_cache(20_000)(lambda row: decode_reason(reasons[row]))
        signed_in = tables["sign_ins"]
        self._signed_in, self._shared_from = IdColumn(signed_in), signed_in["shared_from"].to_numpy()
        self._owners, self._first_ids = TextColumn(signed_in["owner"]), TextColumn(signed_in["first_id"])

    @classmethod
    def in_memory(cls, contents: Contents) -> Self:
        """A release that is stored nowhere, such as one to replay the log against."""
        built, oldest = BuiltTables(contents), pl.CompatLevel.oldest()
        tables = {name: rows.to_arrow(compat_level=oldest) for name, rows in built.items()}
        now = contents.snapshot.now
        return cls(tables, Result({}, {"format": FORMAT, "log_offset": 0, "now": now and now.isoformat()}))

    def item(self, number: int) -> Item:
        item: Item = self._items.slice(number, 1).to_pylist()[0]
        return item

    def sign_in(self, id_: str) -> tuple[str, int, str] | None:
        """The `owner`, `shared_from` and `first_id` of a device or an account."""
        if not len(self._shared_from) or (row := self._signed_in.find(id_)) is None:
            return None
        return self._owners.text(row), self._shared_from.item(row), self._first_ids.text(row)

    def first_record_of(self, canonical_id: str) -> int | None:
        """The first item with this `canonical_id`. It scans the whole column."""
        row: int = self._items["canonical_id"].index(canonical_id).as_py()
        return row if row >= 0 else None

    def similar(self, number: int) -> tuple[Indices, NDArray[np.float32]]:
        items, scores = self._similar
        return items[number], scores[number]

    def forget(self, user_id: str) -> None:
        """Hide an erased user in memory. The files still have them until they are rewritten."""
        self._readers.forget(user_id)
        self.lists.ids.forgotten.add(user_id)

    def reason_in_words(self, row: int) -> str:
        _, kind, words, item = self.reason(row)
        # A build may have matched only one word of the interest, so the sentence says "related to", not "matches".
        kind = "near_interest" if kind == "interest" else kind
        return explain(kind, words if item < 0 else self.quotable_title(item))

    def quotable_title(self, item: int) -> str | None:
        return None if self._hidden[item] else self.titles.text(item) or None
