"""The events of a cut's held-out period, and the items that arrive in it, as a replay takes them."""

import polars as pl

from suggestry.data.cuts import Cut
from suggestry.data.history import without_retries
from suggestry.data.kinds import ABOUT_AN_ITEM, IS_CLICK, IS_IMPRESSION
from suggestry.data.snapshot import Snapshot
from suggestry.data.tables import TIME
from suggestry.data.visitors import about_devices, by_reader

_MOST_IMPRESSIONS, _MOST_OTHERS = 1_000_000, 400_000
"""A busy site replays only the start of a period, which is also when a release is served."""
_DESCRIBING = ("title", "authors", "author_ids", "canonical_id", "tags", "categories", "source", "language")


def period_events(cut: Cut, events: pl.DataFrame, before: Snapshot) -> pl.DataFrame:
    """The period's events in order. Of those at one moment, the page comes first, then its lists, then the click."""
    held_out = without_retries(cut.divide(events)[1] if cut.start else events.clear())
    held_out = held_out.filter(pl.col("event").is_in(ABOUT_AN_ITEM) | about_devices(pl.col("event")))
    turn = pl.when(IS_IMPRESSION).then(1).when(IS_CLICK).then(2).otherwise(0)
    most = pl.when(IS_IMPRESSION).then(_MOST_IMPRESSIONS).otherwise(_MOST_OTHERS)
    in_order = held_out.sort("timestamp", turn, "position", pl.exclude("timestamp", "position"))
    return by_reader(in_order.filter(pl.int_range(pl.len()).over(IS_IMPRESSION) < most), before.sign_ins)


def period_items(items: pl.DataFrame, events: pl.DataFrame, before: Snapshot) -> pl.DataFrame:
    """The items that a snapshot lacks, and that are published or named by the end of these events."""
    new = items.join(before.catalogue, "item_id", "anti", maintain_order="left")
    is_published = pl.col("published") <= pl.lit(events["timestamp"].max(), TIME)
    new = new.filter(is_published | pl.col("item_id").is_in(events["item_id"].implode()))
    return new.select("item_id", "published", "embedding", *_DESCRIBING)
