"""Fit the articles of feeds, exports and pages to the site's items. A source changes only what changed in that source.

A batch holds all that its source said, and lists as `UNMENTIONED` the fields that must not count. So the batches are
also the record of what each source said last, and undoing an import undoes that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from suggestry.data.merge import merge_batches
from suggestry.data.tables import ITEMS, METADATA_PREFIX, UNMENTIONED
from suggestry.ingest.feeds.identity import GIVEN_ID, item_ids
from suggestry.ingest.formats.sheets import Sheet

ORIGIN = "@origin"
"""An article's key for the kind of its source: `EXPORT`, `FEED` or `PAGE`."""
SOURCE = "@source"
"""An article's key for which feed it is from. Without it, all sources of one origin count as one."""
WITHHELD = "@withheld"
"""An article's key that says it is not published."""
SUMMARY = "@summary"
"""An article's key that says its text may be only a part."""
EXPORT, FEED, PAGE = "export", "feed", "page"

SAID_BY, WITHHELD_BY = "said_by", "withheld_by"
"""Columns of a batch that reach no table: its source, and the origin that hides an item, as against an editor."""

_NEARLY_AS_LONG = 0.8
_LABELS = ("tags", "categories")


@dataclass(frozen=True)
class Articles:
    """The rows of one feed, export or set of pages."""

    origin: str
    source: str
    published: pl.DataFrame
    withheld: pl.DataFrame
    has_own_ids: bool
    """False if `--map` or `--sql` chose the ids, which are then used as they are."""


def split_articles(sheet: Sheet) -> tuple[Sheet, Sheet]:
    """The published articles, and the others."""
    is_withheld = sheet.cells.get_column(WITHHELD, default=pl.repeat(None, len(sheet.lines), eager=True)).is_not_null()
    sheet = replace(sheet, cells=sheet.cells.drop(ORIGIN, SOURCE, WITHHELD, strict=False))
    return sheet.filter(~is_withheld), sheet.filter(is_withheld)


def merge_articles(
    files: Sequence[Articles],
    items: pl.DataFrame,
    batches: Sequence[pl.DataFrame],
    withheld_by: dict[str, str],
    *,
    replacing: bool,
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Each file's batch, and the rows that hide or bring back items.

    `batches` are those of earlier files of items, and `withheld_by` has the origin that withholds each item so far.
    """
    columns = ITEMS.schema | {SAID_BY: pl.String, GIVEN_ID: pl.String}
    said, merged = pl.concat([pl.DataFrame(schema=columns), *batches], how="diagonal"), items
    identified, stored = [], []
    for file in files:
        file = _identified(file, merged, said.select("item_id", GIVEN_ID).drop_nulls(), withheld_by)
        rows = _with_only_changes(file, merged.clear() if replacing else merged, said.clear() if replacing else said)
        identified.append(file)
        stored.append(rows)
        said, merged = pl.concat([said, rows], how="diagonal"), merge_batches(ITEMS, [merged, rows])
    return stored, _changes_of_visibility(identified, items, withheld_by)


def _identified(file: Articles, items: pl.DataFrame, given: pl.DataFrame, withheld_by: dict[str, str]) -> Articles:
    """The articles under the ids of the items that they are."""
    if not file.has_own_ids:
        return file
    if file.origin != EXPORT:  # A new post at the address of a deleted one must not be hidden with it.
        deleted = pl.col("item_id").is_in([item_id for item_id, origin in withheld_by.items() if origin == EXPORT])
        items = items.with_columns(pl.when(~deleted).then("url"))
    both = [file.published.with_columns(withheld=False), file.withheld.with_columns(withheld=True)]
    ids, count = item_ids(ITEMS.complete(pl.concat(both, how="diagonal")), items, given), file.published.height
    published = file.published.with_columns(ids[:count], pl.col("item_id").alias(GIVEN_ID))
    return replace(file, published=published, withheld=file.withheld.with_columns(ids[count:]))


def _with_only_changes(file: Articles, items: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
    """The file's batch, which overwrites neither a correction with old news, nor a full text with a summary."""
    summary = METADATA_PREFIX + SUMMARY
    rows = file.published.drop(summary, strict=False)
    last = said.filter(pl.col(SAID_BY) == file.source).unique("item_id", keep="last")
    fields = [name for name in rows.columns if name != UNMENTIONED]
    if file.origin == PAGE and set(fields) <= set(
        last.columns
    ):  # Pages are rechecked for ever, and most are unchanged.
        rows = rows.join(last, fields, "anti", nulls_equal=True, maintain_order="left")
    known, own = (rows.select("item_id").join(each, "item_id", "left", maintain_order="left") for each in (items, last))
    if file.origin == FEED:
        rows = rows.with_columns(_sorted_labels(rows, known))
    repeated = _repeated(rows, last, said.join(rows, "item_id", "semi"), file)
    kept = {name: is_old & rows[name].ne_missing(known[name]) for name, is_old in repeated.items() if name in known}
    # A page may show only a teaser, or only the day. Either may replace what the page gave, but not what others did.
    if "text" in kept and (file.origin == PAGE or summary in file.published):
        is_shorter = rows["text"].str.len_chars() < known["text"].str.len_chars() * _NEARLY_AS_LONG
        is_summary = (
            known["text"].ne_missing(own["text"]) if file.origin == PAGE else file.published[summary].is_not_null()
        )
        kept["text"] |= is_shorter.fill_null(False) & is_summary
    if "published" in kept and file.origin == PAGE:
        is_a_day = rows["published"] == rows["published"].dt.truncate("1d")
        is_from_others = known["published"].is_not_null() & known["published"].ne_missing(own["published"])
        kept["published"] |= is_a_day.fill_null(False) & is_from_others
    absent = pl.col(UNMENTIONED) if UNMENTIONED in rows else pl.lit([], pl.List(pl.String))
    names = pl.concat_list(absent, *(pl.when(is_kept).then(pl.lit(name)) for name, is_kept in kept.items()))
    return rows.with_columns(names.list.drop_nulls().alias(UNMENTIONED), pl.lit(file.source).alias(SAID_BY))


def _repeated(rows: pl.DataFrame, last: pl.DataFrame, said: pl.DataFrame, file: Articles) -> dict[str, pl.Series]:
    """For each field, the rows that repeat what their source said last or, if it is new to the item, what any said."""
    earlier = pl.concat([last.join(rows, "item_id", "semi"), said.join(last, "item_id", "anti")])
    if file.origin == FEED and all(name in rows for name in _LABELS):  # To a feed, tags and categories are one list.
        labels = pl.concat_list(pl.col(name).fill_null([]) for name in _LABELS).list.unique().list.sort()
        rows, earlier = (each.with_columns(labels.alias(name) for name in _LABELS) for each in (rows, earlier))
    fields = [name for name in rows.columns if name in earlier and name not in ("item_id", GIVEN_ID, UNMENTIONED)]
    return {
        name: rows["item_id"].is_in(rows.join(earlier, ["item_id", name], "semi")["item_id"].implode())
        for name in fields
    }


def _sorted_labels(rows: pl.DataFrame, known: pl.DataFrame) -> list[pl.Series]:
    """A feed's labels as tags and as categories. One that the item has as only one of them stays that."""

    def of_kind(given: list[str] | None, own: list[str] | None, other: list[str] | None) -> list[str] | None:
        return given and [each for each in given if each in (own or ()) or each not in (other or ())]

    return [
        pl.Series(name, list(map(of_kind, *(each.to_list() for each in columns))), pl.List(pl.String))
        for name, other in (_LABELS, _LABELS[::-1])
        if name in rows and (columns := (rows[name], known[name], known[other]))
    ]


def _changes_of_visibility(files: Sequence[Articles], items: pl.DataFrame, by: dict[str, str]) -> pl.DataFrame:
    """Rows that hide the items that are now withheld, and bring back those so hidden that are published again.

    A feed may be stale, so it does not overrule an export or a page.
    """
    visible = set(items.remove(pl.col("hidden"))["item_id"])
    changes: dict[str, str | None] = {}
    published = {item_id for file in files for item_id in file.published["item_id"]}
    for file in files:
        overruled = {item_id for item_id, origin in by.items() if origin in (FEED, file.origin)}
        changes |= dict.fromkeys(overruled.intersection(file.published["item_id"]))
        hides = visible | {item_id for item_id in overruled if by[item_id] != file.origin}
        changes |= dict.fromkeys(hides.intersection(file.withheld["item_id"]) - published, file.origin)
    rows = pl.DataFrame(list(changes.items()), {"item_id": pl.String, WITHHELD_BY: pl.String}, orient="row")
    return rows.with_columns(hidden=pl.col(WITHHELD_BY).is_not_null())
