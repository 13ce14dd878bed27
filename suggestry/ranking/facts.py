"""What rules and filters need to know of each item, as arrays of numbers."""

from collections.abc import Iterable, Mapping
from math import nan
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.arrays import Indices, Mask, Scores, with_room
from suggestry.core.text import key_of
from suggestry.data.languages import filed_under, sought_under
from suggestry.ranking.kernels import in_groups, shared_groups

_NAMED = ("source", "authors", "categories")
GROUPS = (*_NAMED, "language")
_SCALARS: dict[str, Any] = {
    "work": pl.Int32,
    "recommendable": pl.Boolean,
    "published": pl.Float64,
    "appeared": pl.Float64,
}
_SCHEMA = pl.Schema({**_SCALARS, **dict.fromkeys(GROUPS, pl.List(pl.UInt64))})


def group_code(name: str) -> int:
    return key_of(name.casefold())


def language_keys(tags: Iterable[str]) -> list[str]:
    """The names of the language groups whose items match one of these tags."""
    return [key for tag in tags for key in sought_under(tag)]


def _language_codes(tag: str | None) -> list[int]:
    return list(map(group_code, filed_under(tag))) if tag else []


def facts_of(item: Mapping[str, Any]) -> dict[str, Any]:
    """From a row of a snapshot's catalogue."""
    times = {name: item[name].timestamp() if item[name] else nan for name in ("published", "appeared")}
    groups = {name: [item[name]] if isinstance(item[name], str) else item[name] or () for name in _NAMED}
    codes = {name: sorted(set(map(group_code, members))) for name, members in groups.items()}
    return {
        "work": item["work"],
        "recommendable": item["recommendable"],
        **times,
        **codes,
        "language": _language_codes(item["language"]),
    }


def item_facts(catalogue: pl.DataFrame) -> pl.DataFrame:
    """`facts_of` every row."""

    def codes(name: str) -> pl.Expr:
        members = pl.concat_list(name).list.drop_nulls().fill_null([])
        names = catalogue.select(members).to_series().explode(empty_as_null=False).unique()
        coded = pl.element().replace_strict(names, pl.Series(map(group_code, names), dtype=pl.UInt64))
        return members.list.eval(coded).list.unique().list.sort() if len(names) else members

    tags = catalogue["language"].fill_null("")
    known = {tag: position for position, tag in enumerate(tags.unique())}
    languages = pl.Series("language", [_language_codes(tag) for tag in known], _SCHEMA["language"])
    return catalogue.select(
        "work",
        "recommendable",
        # numpy divides exactly, where polars multiplies by a reciprocal.
        *(pl.Series(name, catalogue[name].dt.epoch("us").to_numpy() / 1e6) for name in ("published", "appeared")),
        *map(codes, _NAMED),
        languages.gather(tags.replace_strict(known, return_dtype=pl.UInt32)),
    ).cast(_SCHEMA)


class Groups:
    """The groups of one kind that each item is in, such as its authors."""

    def __init__(self, lists: pl.Series) -> None:
        self._counts = lists.list.len().to_numpy().astype(np.int64)
        self._starts = self._counts.cumsum() - self._counts
        self._codes = lists.explode(empty_as_null=False).to_numpy(writable=True)
        self._used = len(self._codes)
        self.firsts: NDArray[np.uint64] = lists.list.first().fill_null(0).to_numpy(writable=True)
        """The code of each item's first group, or 0."""

    def of(self, item: int) -> list[int]:
        """The codes of an item's groups."""
        start = self._starts.item(item)
        codes: list[int] = self._codes[start : start + self._counts.item(item)].tolist()
        return codes

    def has_any(self, items: NDArray[np.int32], names: Iterable[str]) -> Mask:
        wanted = np.array([group_code(name) for name in names], np.uint64)
        return in_groups(items, self._starts, self._counts, self._codes, wanted)

    def shared_with(self, items: Indices, history: Indices) -> Scores:
        """Two rows: whether each item shares a group with the history's newest item, and with what share of all."""
        return shared_groups(items, history, self._starts, self._counts, self._codes)

    def put(self, item: int, codes: list[int]) -> None:
        self._starts, self._counts = with_room(self._starts, item + 1), with_room(self._counts, item + 1)
        self._starts[item], self._counts[item] = self._used, len(codes)
        self.firsts = with_room(self.firsts, item + 1)
        self.firsts[item] = codes[0] if codes else 0
        self._used += len(codes)
        self._codes = with_room(self._codes, self._used)
        self._codes[self._starts[item] : self._used] = codes


class ItemFacts:
    """`item_facts`, which the service keeps up to date as items are put. Times are epoch seconds, or NaN."""

    work: NDArray[np.int32]
    recommendable: Mask
    published: NDArray[np.float64]
    appeared: NDArray[np.float64]

    def __init__(self, facts: pl.DataFrame) -> None:
        for name in _SCALARS:
            setattr(self, name, facts[name].to_numpy(writable=True))
        self.groups = {name: Groups(facts[name]) for name in GROUPS}

    def put(self, item: int, facts: Mapping[str, Any]) -> None:
        """Set the facts of an item, which may be the next new one. Amortised O(1)."""
        for name in _SCALARS:
            setattr(self, name, values := with_room(getattr(self, name), item + 1))
            values[item] = facts[name]
        for name, groups in self.groups.items():
            groups.put(item, facts[name])
