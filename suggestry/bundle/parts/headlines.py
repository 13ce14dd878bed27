"""The terms of each item's headline, by which the service compares items."""

import polars as pl

from suggestry.bundle.part import Contents, Part, Tables
from suggestry.search.likeness import headline_codes


def _headlines(items: pl.DataFrame) -> pl.DataFrame:
    codes = [
        headline_codes(item) for item in items.select("title", "tags", "authors", "language").iter_rows(named=True)
    ]
    return pl.DataFrame({"terms": codes}, {"terms": pl.List(pl.UInt32)})


def _build(contents: Contents) -> list[pl.DataFrame]:
    return [_headlines(contents.snapshot.catalogue)]


def _from_format_1(old: Tables) -> Tables:
    return {"headlines": _headlines(pl.DataFrame(old["items"])).to_arrow()}


PART = Part(("headlines",), _build, erase=None, upgrade=_from_format_1)
