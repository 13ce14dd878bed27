"""Which item an article is. It stays that item when its guid or its link changes."""

import polars as pl

from suggestry.data.urls import page_of

GIVEN_ID = "given_id"
"""In a batch of articles, the id that the source gave each. It reaches no table."""
_CONTENT = ["source", "title", "published", "text"]
_SAME_ID, _SAME_PAGE, _SAME_TITLE, _SAME_CONTENT = 3, 2, 2, 1
"""The weights of evidence. An id outweighs a page, but not a page and a title, since posts may share a guid."""


def item_ids(articles: pl.DataFrame, items: pl.DataFrame, given: pl.DataFrame) -> pl.Series:
    """Each article's item: the one that has the most evidence for it, or else a new one. No item is used twice.

    `articles` and `items` have the columns of items, and a `withheld` article chooses after the others. `given` pairs
    items with the ids that sources have given them.
    """
    articles = articles.rename({"item_id": GIVEN_ID}).with_row_index("row").with_columns(page=pages(articles))
    items = items.with_columns(page=pages(items), hidden=pl.col("hidden").fill_null(False))
    known_as = pl.concat([items.select("item_id", pl.col("item_id").alias(GIVEN_ID)), given]).unique()
    # Episodes of a podcast may all link to one page, which then tells nothing by itself.
    at_page = articles.with_columns(alone=pl.len().over("page", "withheld") == 1).join(
        items.with_columns(alone=(~pl.col("hidden")).sum().over("page") <= 1), "page"
    )
    is_same = [pl.col(name).eq_missing(pl.col(f"{name}_right")) for name in ("title", "published")]
    matches = [
        (_SAME_ID, articles.join(known_as, GIVEN_ID)),
        (_SAME_PAGE, at_page.filter(pl.all_horizontal("alone", "alone_right") | pl.all_horizontal(is_same))),
        (_SAME_CONTENT, articles.join(items, _CONTENT)),
    ]
    evidence = pl.concat(pairs.select("row", "item_id").with_columns(weight=weight) for weight, pairs in matches)
    pairs = (
        evidence.group_by("row", "item_id")
        .agg(pl.sum("weight"))
        .join(articles.select("row", "title", "withheld"), "row")
        .join(items.select("item_id", "title", "hidden"), "item_id")
        .with_columns(pl.col("weight") + _SAME_TITLE * (pl.col("title") == pl.col("title_right")).fill_null(False))
        .sort("withheld", -pl.col("weight"), "hidden", "row", "item_id")
    )
    chosen: dict[int, str] = {}
    taken: set[str] = set()
    for row, item_id in pairs.select("row", "item_id").iter_rows():
        if row not in chosen and item_id not in taken:
            chosen[row] = item_id
            taken.add(item_id)
    rows = articles.select("row", GIVEN_ID, "page").iter_rows()
    ids = [chosen.get(row) or (f"{own}#{page}" if own in taken else own) for row, own, page in rows]
    return pl.Series("item_id", ids, pl.String)


def pages(items: pl.DataFrame) -> pl.Series:
    return pl.Series([url and page_of(url) for url in items["url"]], dtype=pl.String)
