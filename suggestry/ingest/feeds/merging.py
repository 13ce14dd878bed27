"""Fit a feed's or an export's articles to the items that the site has: what they keep, hide and bring back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from suggestry.data.tables import METADATA_PREFIX, UNMENTIONED
from suggestry.ingest.formats.sheets import Sheet

ORIGIN, WITHHELD, SUMMARY = "@origin", "@withheld", "@summary"
"""Keys for an article's import alone: `EXPORT` or `FEED`; that it is not published; that its text may be a part."""
EXPORT, FEED = "export", "feed"
WITHHELD_BY = "withheld_by"
"""In a batch that hides items, their origin. It tells that from an editor's takedown, and reaches no table."""

_NEARLY_AS_LONG = 0.8


@dataclass(frozen=True)
class Articles:
    """Which ids one feed or export has published, and which it withholds."""

    origin: str
    published: pl.Series
    withheld: pl.Series


def split_articles(sheet: Sheet) -> tuple[Sheet, Sheet]:
    """The published articles, and the others."""
    is_withheld = sheet.cells.get_column(WITHHELD, default=pl.repeat(None, len(sheet.lines), eager=True)).is_not_null()
    sheet = replace(sheet, cells=sheet.cells.drop(ORIGIN, WITHHELD, strict=False))
    return sheet.filter(~is_withheld), sheet.filter(is_withheld)


def keeping_what_is_known(rows: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """A feed's summary does not replace a fuller text, nor do its labels mix up an item's tags and categories."""
    summary = METADATA_PREFIX + SUMMARY
    known = rows.select("item_id").join(items, "item_id", "left", maintain_order="left")
    if {"text", summary} <= set(rows.columns):
        is_shorter = rows["text"].str.len_chars() < known["text"].str.len_chars() * _NEARLY_AS_LONG
        is_kept = is_shorter.fill_null(False) & rows[summary].is_not_null()
        unmentioned = [UNMENTIONED] if UNMENTIONED in rows.columns else []
        names = pl.concat_list(*unmentioned, pl.when(is_kept).then(pl.lit("text"))).list.drop_nulls()
        rows = rows.with_columns(pl.when(~is_kept).then("text"), names.alias(UNMENTIONED))
    for name, other in (("tags", "categories"), ("categories", "tags")):
        if name in rows.columns:
            labels = map(_labels, rows[name].to_list(), known[name].to_list(), known[other].to_list())
            rows = rows.with_columns(pl.Series(name, list(labels), pl.List(pl.String)))
    return rows.drop(summary, strict=False)


def _labels(given: list[str] | None, of_this_kind: list[str] | None, of_other: list[str] | None) -> list[str] | None:
    return given and [each for each in given if each in (of_this_kind or ()) or each not in (of_other or ())]


def changes_of_visibility(files: Sequence[Articles], items: pl.DataFrame, by: dict[str, str]) -> pl.DataFrame:
    """Rows that hide the items that are now withheld, and bring back those so hidden that are published again.

    `by` has the origin that withholds each item so far. A feed may be stale, so it does not overrule an export.
    """
    visible = set(items.remove(pl.col("hidden"))["item_id"])
    changes: dict[str, str | None] = {}
    published = {item_id for file in files for item_id in file.published}
    for file in files:
        overruled = {item_id for item_id, origin in by.items() if origin in (FEED, file.origin)}
        changes |= dict.fromkeys(overruled.intersection(file.published))
        hides = visible | {item_id for item_id in overruled if by[item_id] != file.origin}
        changes |= dict.fromkeys(hides.intersection(file.withheld) - published, file.origin)
    rows = pl.DataFrame(list(changes.items()), {"item_id": pl.String, WITHHELD_BY: pl.String}, orient="row")
    return rows.with_columns(hidden=pl.col(WITHHELD_BY).is_not_null())
