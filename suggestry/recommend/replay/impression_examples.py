"""What the click model learns from: the items of each list that got a click, as they stood when it was shown."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from suggestry.core.times import VISIT_SECONDS
from suggestry.data.kinds import IS_CLICK, IS_IMPRESSION
from suggestry.data.tables import OVER_QUOTA
from suggestry.recommend.features import FEATURES, featured
from suggestry.recommend.fixed_ranker import fixed_relevance
from suggestry.recommend.replay.trials import Period, replay
from suggestry.recommend.request import Request

IMPRESSION_EXAMPLES = pl.Schema(
    {"list": pl.Int32, "position": pl.Int32, "client": pl.String, "clicked": pl.Boolean, "fixed": pl.Float32}
    | dict.fromkeys(FEATURES, pl.Float16)
)
"""Lists come oldest first. `fixed` is the logarithm of the item's `fixed_relevance`."""

_MOST_LISTS, _MOST_OF_A_READER = 10_000, 10
_DEEPEST = 30


def clicked_lists(events: pl.DataFrame) -> pl.DataFrame:
    """A row for each item that was seen in a list with a click. `list` is the row of its first impression in `events`.

    A list is one reader's impressions that have one trace token, or that have none and came at one moment. Where some
    of them came into view, the others are left out. A click belongs to its reader's latest impression of the item.
    """
    events = events.with_row_index("row").remove(OVER_QUOTA)
    occasion = pl.coalesce("trace_token", pl.col("timestamp").cast(pl.String))
    shown = events.filter(IS_IMPRESSION).with_columns(list=pl.min("row").over("user_id", occasion))
    clicks = events.filter(IS_CLICK).join_asof(
        shown.select("user_id", "item_id", "timestamp", "list"),
        on="timestamp",
        by=["user_id", "item_id"],
        tolerance=timedelta(seconds=VISIT_SECONDS),
        check_sortedness=False,
    )
    lists = clicks.drop_nulls("list").select("user_id", "list").unique().sort("list")
    lists = lists.filter(pl.int_range(pl.len()).over("user_id") < _MOST_OF_A_READER).tail(_MOST_LISTS)
    rows = (
        shown.join(lists, "list", "semi")
        .group_by("list", "item_id")
        .agg(pl.min("position", "client", "row"), is_in_view=(pl.col("event") == "in_view").any())
        .join(clicks.select("list", "item_id", clicked=True).unique(), ["list", "item_id"], "left")
        .sort("list", "position", "row")
        .with_columns(pl.col("clicked").fill_null(False), pl.col("position").fill_null(1))
    )
    was_seen = pl.col("is_in_view") | pl.col("clicked") | ~pl.col("is_in_view").any().over("list")
    return rows.filter(was_seen).filter(pl.col("clicked") | (pl.int_range(pl.len()).over("list") < _DEEPEST))


def with_list_trials(events: pl.DataFrame, lists: pl.DataFrame) -> pl.DataFrame:
    """The events, with a trial just before each of these lists was first shown."""
    row = pl.int_range(pl.len(), dtype=pl.get_index_type())
    return events.with_columns(trial=pl.when(row.is_in(lists["list"].implode())).then(row))


def gather_impressions(period: Period, lists: pl.DataFrame) -> pl.DataFrame:
    """A period's `IMPRESSION_EXAMPLES`. An item that no source proposes is left out, as the model would not see it."""
    shown = {number: rest for number, *rest in lists.with_row_index().group_by("list").agg("index", "item_id").rows()}
    rows, values = list[int](), [np.zeros((0, 1 + len(FEATURES)), np.float32)]
    for number, asked, _ in replay(period):
        request = _under_the_readers_page(asked)
        (pool,) = featured([request])
        place_of = {item: place for place, item in enumerate(pool.items.tolist())}
        places = {
            row: place_of[work]
            for row, item_id in zip(*shown[number], strict=True)
            for work in request.live.catalogue.works_of([item_id])
            if work in place_of
        }
        rows += places
        kept = list(places.values())
        values.append(np.column_stack([np.log(fixed_relevance(request, pool.features)[kept]), pool.features.T[kept]]))
    features = pl.DataFrame(np.concatenate(values), ["fixed", *FEATURES], orient="row")
    examples = pl.concat([lists[rows], features], how="horizontal").filter(
        pl.col("clicked").n_unique().over("list") > 1
    )
    return examples.select(IMPRESSION_EXAMPLES.names()).cast(IMPRESSION_EXAMPLES)


def _under_the_readers_page(request: Request) -> Request:
    """The log does not say where a list stood, so it is taken to be under the article that its reader was at."""
    if (page := request.user.page_at(request.now)) < 0:
        return request
    item_id, _ = request.live.catalogue.id_and_card(page)
    return Request(request.live, replace(request.query, item_ids=[item_id], is_under_article=True), request.now)
