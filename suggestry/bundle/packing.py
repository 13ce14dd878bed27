"""The parts of a release. Those with an id are sorted by it, and one refers to another's rows by number."""

from collections.abc import Iterable

import msgspec
import polars as pl

from suggestry.bundle.cards import Card
from suggestry.bundle.columns import indexed
from suggestry.bundle.nesting import Nested, number_reasons
from suggestry.bundle.settings import OnlineSettings
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.rows import Matrix, row_of_each_cell
from suggestry.models.reasons import ABOUT_AN_ITEM
from suggestry.ranking.facts import item_facts

_LIST = ("reasons", "items", "scores")


def pack(
    ranked: Iterable[pl.DataFrame], snapshot: Snapshot, charts: pl.DataFrame, similar: Matrix, online: OnlineSettings
) -> dict[str, pl.DataFrame]:
    """`ranked` comes in shards."""
    reasons, by_chart, by_user = _lists(charts, ranked)
    cards = [
        msgspec.json.encode(Card.of(item)).decode() for item in snapshot.catalogue.drop("text").iter_rows(named=True)
    ]
    return {
        "lists": indexed(by_user.select(snapshot.user_ids.gather(by_user["user"]), *_LIST)),
        "charts": indexed(by_chart),
        "reasons": _reasons(reasons, snapshot),
        "items": indexed(snapshot.catalogue.drop("recommendable").with_columns(card=pl.Series(cards))),
        "facts": item_facts(snapshot.catalogue),
        "similar": _similar(similar),
        "readers": indexed(_readers(snapshot)),
        "online": pl.DataFrame({"settings": online.model_dump_json()}),
    }


def unpack(lists: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """A part that has a list in each row, as its first column, `item_id`, `rank` and `score`."""
    ranks = pl.int_ranges(1, pl.col("items").list.len() + 1, dtype=pl.Int32)
    flat = lists.select(pl.first(), "items", rank=ranks, score="scores").explode(
        "items", "rank", "score", empty_as_null=False
    )
    return flat.select(pl.first(), items["item_id"].gather(flat["items"]), "rank", "score")


def _lists(charts: pl.DataFrame, ranked: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The table of reasons, each chart's list, and each user's."""
    nested = Nested.of(charts.sort("chart", maintain_order=True), "chart")
    reasons, (by_chart, *shards) = number_reasons([nested, *(Nested.of(rows, "user") for rows in ranked)])
    return reasons, by_chart, pl.concat(shards, rechunk=True)


def _reasons(reasons: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Each as the JSON of a `StoredReason`, which a request reads in one go."""
    about_an_item = reasons["reason"].is_in(list(ABOUT_AN_ITEM)).fill_null(False)
    items = snapshot.item_numbers(reasons["evidence"]).set(~about_an_item, None).fill_null(-1)
    rows = zip(reasons["source"], reasons["reason"], reasons["evidence"].set(about_an_item, None), items, strict=True)
    return pl.DataFrame({"why": [msgspec.json.encode(each).decode() for each in rows]}, {"why": pl.String})


def _similar(similar: Matrix) -> pl.DataFrame:
    near = pl.DataFrame({"item": row_of_each_cell(similar), "items": similar.indices, "scores": similar.data})
    near = near.cast({"items": pl.Int32}).sort("item", "scores", "items", descending=[False, True, False])
    every_item = pl.select(item=pl.int_range(similar.shape[0], dtype=pl.Int32))
    lists = every_item.join(near.group_by("item").agg(pl.all()), "item", "left", maintain_order="left")
    return lists.with_columns(pl.col("items", "scores").fill_null([]))


def _readers(snapshot: Snapshot) -> pl.DataFrame:
    """Each user and author: what they have `seen`, newest first, their `opinions` of it, and their `own` items."""
    newest_first = snapshot.pairs.sort("user", "last", "item", descending=[False, True, False], nulls_last=True)
    seen = newest_first.group_by("user").agg(seen="item", opinions="opinion")
    written = snapshot.catalogue.select("work", user_id="author_ids").explode("user_id").drop_nulls()
    return (
        snapshot.profiles.select("user_id", "discipline", "interests")
        .join(seen.select(snapshot.user_ids.gather(seen["user"]), "seen", "opinions"), "user_id", "left")
        .join(written.group_by("user_id").agg(own="work"), "user_id", "full", coalesce=True)
        .with_columns(pl.col("seen", "opinions", "own", "interests").fill_null([]), pl.col("discipline").fill_null(""))
        .sort("user_id")
    )
