"""The items in order of id, with their cards, the facts that rules need, and each one's neighbours."""

import msgspec
import polars as pl

from suggestry.bundle.cards import Card
from suggestry.bundle.columns import ListColumn, indexed
from suggestry.bundle.part import Changes, Contents, Part, ReadTable, Tables
from suggestry.core.matrices.rows import Matrix, row_of_each_cell
from suggestry.data.listed import has_catalogue
from suggestry.data.tables import ITEMS
from suggestry.ranking.facts import item_facts
from suggestry.storage.eventlog.erased_rows import without_users

_SINCE_FORMAT_1 = ("image", "embedding")
_DESCRIBED = pl.any_horizontal(
    pl.col({*ITEMS.columns, "metadata"} - {"item_id", "hidden", *_SINCE_FORMAT_1}).is_not_null()
)
"""Whether an item has any details. Format 1 does not record which items were in the items table, so this stands in."""


def _build(contents: Contents) -> list[pl.DataFrame]:
    catalogue = contents.snapshot.catalogue
    cards = [
        msgspec.json.encode(Card.of(item)).decode()
        for item in catalogue.drop("text", "embedding").iter_rows(named=True)
    ]
    items = catalogue.drop("recommendable").with_columns(card=pl.Series(cards))
    return [indexed(items), item_facts(catalogue), _similar(contents.neighbours)]


def _similar(similar: Matrix) -> pl.DataFrame:
    near = pl.DataFrame({"item": row_of_each_cell(similar), "items": similar.indices, "scores": similar.data})
    near = near.cast({"items": pl.Int32}).sort("item", "scores", "items", descending=[False, True, False])
    every_item = pl.select(item=pl.int_range(similar.shape[0], dtype=pl.Int32))
    lists = every_item.join(near.group_by("item").agg(pl.all()), "item", "left", maintain_order="left")
    return lists.with_columns(pl.col("items", "scores").fill_null([]))


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    if not (kept := without_users(ITEMS, items := read("items"), user_ids)).equals(items):
        yield "items", kept


def had_catalogue(old: Tables) -> bool:
    """Whether the site had a catalogue when it built this release of format 1."""
    items = pl.DataFrame(old["items"])
    read = items["item_id"].gather(ListColumn(old["readers"]["seen"]).values)
    return has_catalogue(items.filter(_DESCRIBED | pl.col("hidden")), read)


def _from_format_1(old: Tables) -> Tables:
    items = old["items"].rename_columns({"born": "appeared"})
    rows = pl.DataFrame(items).with_columns(pl.DataFrame(old["facts"])["recommendable"])
    listed = rows.select(_DESCRIBED | (not had_catalogue(old))).to_series()
    items = items.append_column("listed", listed.to_arrow())
    for name in _SINCE_FORMAT_1:
        items = items.append_column(name, pl.repeat(None, rows.height, dtype=ITEMS.schema[name], eager=True).to_arrow())
    cards = rows["card"].str.strip_suffix("}") + ',"image":null}'
    items = items.set_column(items.column_names.index("card"), "card", cards.to_arrow())
    return {"items": items, "facts": item_facts(rows).to_arrow()}


PART = Part(("items", "facts", "similar"), _build, _erase, _from_format_1)
