"""What one cut holds: its snapshot, the users to make lists for, and what they went on to read."""

from dataclasses import dataclass

import polars as pl

from suggestry.data.audience import gets_a_list, numbers_in
from suggestry.data.cuts import EVAL, SERVE, Cut
from suggestry.data.history import range_of_ratings, since
from suggestry.data.snapshot import RatingScale, Snapshot
from suggestry.data.tables import EARLIER_URLS
from suggestry.data.visitors import by_reader, sign_ins

MOST_USERS = 16_000
"""The most users that are sampled from a cut that holds something out."""
_MOST_CHECKED = 5_000
"""The most users that are sampled from the `serve` cut, for the sanity checks."""


@dataclass(frozen=True)
class Holdout:
    snapshot: Snapshot
    audience: pl.DataFrame
    """The sorted `user` numbers for which each model stores candidates."""
    labels: pl.DataFrame
    """Each `user` of the audience with each `item` that they like in the held-out part, if it could be recommended."""


def hold_out(
    cut: Cut,
    tables: dict[str, pl.DataFrame],
    scale: RatingScale,
    max_age_days: float | None,
    *,
    only_listed: bool = False,
) -> Holdout:
    """Apply a cut to the four filtered `tables`."""
    if cut.name == SERVE:
        snapshot = Snapshot.of(
            rating_scale=scale, max_age_days=max_age_days, only_listed=only_listed, now=None, **tables
        )
        checked = _sample_users(pl.Series("user", numbers_in(gets_a_list(snapshot))), _MOST_CHECKED, snapshot, cut)
        return Holdout(snapshot, checked, snapshot.pairs.select("user", "item").clear())

    events = tables["events"]
    devices = sign_ins(events.filter(~since(cut.start)))
    past, future = cut.divide(by_reader(events, devices))
    future = future.drop_nulls("item_id").with_columns(visitor_id=pl.lit(None, pl.String))
    items, ratings = tables["items"], pl.concat([past["rating"], future["rating"]])
    # Drop items that came after the cut. That also keeps its snapshot the same, and reusable, as the tables grow.
    if cut.start:
        items = items.filter((pl.col("published") < cut.start) | pl.col("item_id").is_in(past["item_id"].implode()))
    # Later takedowns and URL changes did not affect what people chose, so training cuts ignore them.
    if cut.name != EVAL:
        items = items.drop("hidden", "url", EARLIER_URLS, "metadata", strict=False)
    follows = tables["follows"].filter(~since(cut.start))
    # Only the evaluation has a use for users who first appear in the held-out part.
    known = (pl.concat([past, future]) if cut.name == EVAL else past).select("user_id").unique()
    users = known.join(tables["users"].drop("metadata", strict=False), on="user_id", how="left")
    snapshot = Snapshot.of(
        rating_scale=scale,
        max_age_days=max_age_days,
        only_listed=only_listed,
        now=cut.start,
        events=past,
        items=items,
        users=users,
        follows=follows,
    )
    later = Snapshot.of(rating_scale=scale or range_of_ratings(ratings), events=future)
    labels = _reachable(later.with_ids(later.liked), snapshot)
    if cut.name != EVAL:
        labels = labels.filter(snapshot.has_history[labels["user"].to_numpy()])
    audience = _sample_users(labels["user"].unique().sort(), MOST_USERS, snapshot, cut)
    return Holdout(snapshot, audience, labels.join(audience, on="user", how="semi").sort("user", "item"))


def _sample_users(users: pl.Series, most: int, snapshot: Snapshot, cut: Cut) -> pl.DataFrame:
    lots = (snapshot.user_ids.gather(users) + cut.name).hash()
    return users.gather(lots.arg_sort()[:most]).sort().to_frame()


def _reachable(reading: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    known = snapshot.numbers_of(reading).drop_nulls()
    works = known.with_columns(item=pl.lit(snapshot.catalogue["work"]).gather("item")).unique()
    excluded = pl.DataFrame(dict(zip(("user", "item"), snapshot.excluded.tocoo().coords, strict=True))).cast(pl.Int32)
    return works.filter(snapshot.recommendable[works["item"].to_numpy()]).join(
        excluded, on=["user", "item"], how="anti"
    )
