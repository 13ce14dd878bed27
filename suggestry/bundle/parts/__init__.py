"""The parts of a release. They are imported explicitly, because a step's fingerprint follows its imports."""

from collections.abc import Iterator, Mapping

import polars as pl

from suggestry.bundle.part import Contents
from suggestry.bundle.parts import feedback, headlines, items, lists, online, people, readers, search, sign_ins, vectors

PARTS = [
    module.PART for module in (lists, items, headlines, readers, online, search, people, feedback, sign_ins, vectors)
]


class BuiltTables(Mapping[str, pl.DataFrame]):
    """A release's tables, to be read once and in order. To save memory, it builds one part at a time."""

    def __init__(self, contents: Contents, suffix: str = "") -> None:
        self._contents, self._suffix = contents, suffix
        self._parts = {name + suffix: part for part in PARTS for name in part.tables}
        self._built: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._built:
            part = self._parts[name]
            built = zip(part.tables, part.build(self._contents), strict=True)
            self._built = {table + self._suffix: rows for table, rows in built}
        return self._built.pop(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)
