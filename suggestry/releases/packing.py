"""The parts of a release. Those with an id are sorted by it, and one refers to another's rows by number."""

from collections.abc import Iterable
from typing import cast

import msgspec
import numpy as np
import polars as pl

from suggestry.data.snapshot import Snapshot
from suggestry.matrices.products import POSTINGS
from suggestry.matrices.rows import Matrix, lengths, row_of_each_cell
from suggestry.models.popular import Popular
from suggestry.models.reasons import ABOUT_AN_ITEM, explain
from suggestry.ranking.facts import item_facts
from suggestry.ranking.pool import Sources
from suggestry.releases.cards import Card
from suggestry.releases.columns import indexed
from suggestry.releases.nesting import Nested, number_reasons
from suggestry.releases.online import OnlineSettings

_LIST = ("reasons", "items", "scores")


def pack(
    ranked: Iterable[pl.DataFrame], sources: Sources, similar: Matrix, online: OnlineSettings
) -> dict[str, pl.DataFrame]:
    """`ranked` comes in shards."""
    snapshot = sources.snapshot
    reasons, by_chart, by_user = _lists(_charts(sources), ranked)
    cards = [
        msgspec.json.encode(Card.of(item)).decode() for item in snapshot.catalogue.drop("text").iter_rows(named=True)
    ]
    return {
        "lists": indexed(by_user.select(snapshot.user_ids.gather(by_user["user"]), *_LIST)),
        "charts": indexed(by_chart),
        "reasons": _worded(reasons, snapshot),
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


def _charts(sources: Sources) -> pl.DataFrame:
    """`popular`, `popular:<discipline>` in lower case, `trending`, and `rest`: every other item, most read first."""
    snapshot, popular = sources.snapshot, cast(Popular, sources.models["popular"]).charts()
    in_discipline = pl.col("discipline").is_not_null()
    unlisted = snapshot.recommendable.copy()
    unlisted[popular.filter(~in_discipline)["item"].to_numpy()] = False
    rest = pl.DataFrame({"item": np.flatnonzero(unlisted), "score": lengths(snapshot.readers)[unlisted] + 1})
    charts = [
        popular.with_columns(
            chart=pl.concat_str(
                pl.lit("popular"), pl.col("discipline").str.to_lowercase(), separator=":", ignore_nulls=True
            ),
            source=pl.lit("popular"),
            reason=pl.when(in_discipline).then(pl.lit("discipline")).otherwise(pl.lit("popular")),
            evidence="discipline",
        ),
        rest.sort("score", "item", descending=[True, False]).with_columns(
            chart=pl.lit("rest"), source=pl.lit("catalogue"), reason=pl.lit("catalogue")
        ),
    ]
    if trending := sources.models.get("trending"):
        anyone = trending.candidates(np.zeros(1, np.int32), POSTINGS)
        charts.append(anyone.with_columns(chart=pl.lit("trending"), source=pl.lit("trending")))
    found = pl.concat([chart.cast({"item": pl.Int32, "score": pl.Float32}) for chart in charts], how="diagonal")
    return found.unique(["chart", "item"], keep="first", maintain_order=True)


def _worded(reasons: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Each reason as the JSON of a `release.Why`, which a request reads in one go."""
    about_an_item = reasons["reason"].is_in(list(ABOUT_AN_ITEM)).fill_null(False)
    items = snapshot.item_numbers(reasons["evidence"]).set(~about_an_item, None)
    titles = snapshot.catalogue.select(pl.when(~pl.col("hidden")).then("title")).to_series().gather(items)
    quoted = titles.zip_with(about_an_item, reasons["evidence"])
    texts = map(explain, reasons["reason"], quoted)
    whys = zip(reasons["source"], reasons["reason"], texts, items.fill_null(-1), strict=True)
    return pl.DataFrame({"why": [msgspec.json.encode(each).decode() for each in whys]}, {"why": pl.String})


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
