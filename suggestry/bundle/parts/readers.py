"""Each user and author: what they have `seen`, their `opinions` of it, their `own` items and their profile."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from suggestry.bundle.columns import IdColumn, ListColumn, TextColumn, TextListColumn, indexed
from suggestry.bundle.part import Changes, Contents, Part, ReadTable, Tables
from suggestry.core.arrays import NO_ITEMS, Indices
from suggestry.data.opinions import NO_OPINION, UNSEEN, is_liked, opinion_of

_LISTS = ("seen", "opinions", "own", "saved", "dismissed", "otherwise")
_READERS_CACHED = 20_000


class Reader(NamedTuple):
    """What a release knows of one user."""

    seen: Indices = NO_ITEMS
    """Newest first."""
    opinions: NDArray[Any] = NO_ITEMS
    """Of each item seen."""
    own: Indices = NO_ITEMS
    saved: Indices = NO_ITEMS
    dismissed: Indices = NO_ITEMS
    otherwise: NDArray[Any] = NO_ITEMS
    """Their opinion of each item dismissed, should they undo that."""
    discipline: str = ""
    language: str = ""
    row: int | None = None

    @property
    def liked(self) -> NDArray[np.bool_]:
        liked: NDArray[np.bool_] = is_liked(self.opinions)
        return liked

    def opinion(self, item: int) -> int:
        found = self.opinions[self.seen == item]
        return int(found[0]) if len(found) else UNSEEN


class ReaderIndex:
    """The table of readers, by id."""

    def __init__(self, table: pa.Table) -> None:
        self.ids, self._disciplines = IdColumn(table), TextColumn(table["discipline"])
        self._lists = [ListColumn(table[name]) for name in _LISTS]
        self._seen_as_bytes = lru_cache(_READERS_CACHED)(partial(_as_bytes, self.ids, ListColumn(table["seen"])))
        self._languages = TextColumn(table["language"])
        self._interests = TextListColumn(table["interests"])
        if "metadata" not in table.column_names:  # Before format 4, users had no columns of their own.
            table = table.append_column("metadata", pa.nulls(len(table), pa.large_string()))
        self.profiles = table.select(["discipline", "interests", "language", "metadata"])
        self._metadata = TextColumn(table["metadata"])

    def reader(self, user_id: str) -> Reader:
        if (row := self.ids.find(user_id)) is None:
            return Reader()
        profile = self._disciplines.text(row), self._languages.text(row)
        return Reader._make([*[each[row] for each in self._lists], *profile, row])

    def may_have_seen(self, user_id: str, item: int) -> bool:
        """True if an item is in a user's `seen`, and rarely otherwise. It is ten times as quick as `reader`.

        It searches the list's bytes, which can also match across two neighbouring items.
        """
        return item.to_bytes(4, "little") in self._seen_as_bytes(user_id)

    def forget(self, user_id: str) -> None:
        self.ids.forgotten.add(user_id)
        self._seen_as_bytes.cache_clear()

    def interests(self, reader: Reader) -> list[str]:
        return [] if reader.row is None else self._interests[reader.row]

    def own_columns(self, user_id: str) -> dict[str, str | None]:
        row = self.ids.find(user_id)
        return msgspec.json.decode((row is not None and self._metadata[row]) or b"{}", type=dict[str, str | None])


def _as_bytes(ids: IdColumn, lists: ListColumn, user_id: str) -> bytes:
    return b"" if (row := ids.find(user_id)) is None else lists[row].tobytes()


def _build(contents: Contents) -> list[pl.DataFrame]:
    snapshot = contents.snapshot
    newest_first = snapshot.pairs.sort("user", "last", "item", descending=[False, True, False], nulls_last=True)
    seen = newest_first.group_by("user").agg(seen="item", opinions="opinion", saved=pl.col("item").filter("saved"))
    seen = seen.join(snapshot.dismissals.group_by("user").agg("otherwise", dismissed="item"), "user", "left")
    written = snapshot.catalogue.select("work", user_id="author_ids").explode("user_id").drop_nulls()
    readers = (
        snapshot.profiles.select("user_id", "discipline", "language", "interests", "metadata")
        .join(seen.select(snapshot.user_ids.gather(seen["user"]), pl.exclude("user")), "user_id", "left")
        .join(written.group_by("user_id").agg(own="work"), "user_id", "full", coalesce=True)
        .with_columns(pl.col(*_LISTS, "interests").fill_null([]), pl.col("discipline", "language").fill_null(""))
    )
    return [indexed(readers.sort("user_id"))]


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    if (readers := read("readers")).filter(erased := pl.col("user_id").is_in(user_ids)).height:
        yield "readers", indexed(readers.remove(erased))


def _from_format_1(old: Tables) -> Tables:
    liked = ListColumn(old["readers"]["liked"])
    opinions = np.where(liked.values, NO_OPINION, opinion_of("dismiss", None, None, None))
    readers = old["readers"].append_column("opinions", pa.LargeListArray.from_arrays(liked.offsets, opinions))
    for name in ("saved", "dismissed", "otherwise"):
        readers = readers.append_column(name, pa.LargeListArray.from_arrays(np.zeros_like(liked.offsets), NO_ITEMS))
    return {"readers": readers.append_column("language", pa.repeat(pa.scalar("", pa.large_string()), len(readers)))}


PART = Part(("readers",), _build, _erase, _from_format_1)
