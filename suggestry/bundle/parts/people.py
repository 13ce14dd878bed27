"""The follow graph, follow suggestions and recent acts, for the live graph. A user's number is their row."""

import numpy as np
import polars as pl

from suggestry.bundle.columns import indexed
from suggestry.bundle.packing import ListPacker, by_number, nest, pack
from suggestry.bundle.part import Changes, Contents, Part, ReadTable
from suggestry.core.matrices.rows import from_cells, values_at
from suggestry.graph.trust import running_totals
from suggestry.models.reasons import explain

_USER_LISTS = {"follows": ["reach"], "followers": [], "suggested": ["reasons", "scores"], "similar": []}
"""The list columns of `people` that hold user numbers, each with the columns that are parallel to it."""


def _build(contents: Contents) -> list[pl.DataFrame]:
    snapshot, follows, size = contents.snapshot, contents.snapshot.follows, contents.snapshot.shape[0]
    starts = from_cells(follows["user"], follows["followed"], (size, size)).indptr
    weights = (
        np.ones(follows.height) if contents.ties is None else values_at(contents.ties, *follows["user", "followed"])
    )
    reach, inward = pl.Series(running_totals(starts, weights)), follows.sort("followed", "user")

    shown = {"item": pl.col("item") + 1, "evidence": pl.when(reason="much_followed_in").then("evidence")}
    reasons, (suggested,) = pack(user=(rows.with_columns(**shown) for rows in contents.suggested_users))
    texts = pl.Series([explain(*each) for each in reasons["reason", "evidence"].iter_rows()], dtype=pl.String)
    lists = (
        nest(follows["user"], reach=reach, follows=follows["followed"]),
        nest(inward["followed"], followers=inward["user"]),
        suggested.rename({"items": "suggested"}),
        ListPacker("user", contents.similar_users, similar="other").lists(),
    )
    people = pl.DataFrame([snapshot.user_ids, *(column for each in lists for column in by_number(each, size))])
    moment = pl.col("timestamp").dt.epoch("ms") / 1000
    recent = snapshot.interactions.tail(500_000).select("user", "item", "kind", moment=moment.fill_null(np.nan))
    dated = follows.select("user", "followed", moment=moment).drop_nulls()
    recent_follows = dated.sort("moment", "user", "followed").tail(100_000)
    return [indexed(people), reasons.select("source", text=texts), recent, recent_follows]


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    erased = pl.col("user_id").is_in(user_ids)
    if numbers := (people := read("people")).select(pl.arg_where(erased)).to_series().to_list():
        yield "people", indexed(_without_users(people, erased, numbers))
        for name, columns in (("recent", ["user"]), ("recent_follows", ["user", "followed"])):
            yield name, read(name).remove(pl.any_horizontal(pl.col(columns).is_in(numbers)))


def _without_users(people: pl.DataFrame, erased: pl.Expr, numbers: list[int]) -> pl.DataFrame:
    """Remove erased users from others' lists, and empty their own rows. The rows stay, since rows are user numbers."""
    for name, parallel in _USER_LISTS.items():
        others = pl.col(name).list.eval(pl.arg_where(~pl.element().is_in(numbers)))
        people = people.with_columns(pl.col(name, *parallel).list.gather(others))
    lists = [name for name, dtype in people.schema.items() if dtype == pl.List]
    return people.with_columns(
        *(pl.when(erased).then(pl.col(name).list.head(0)).otherwise(name) for name in lists),
        user_id=pl.when(erased).then(pl.lit("")).otherwise("user_id"),
    )


PART = Part(("people", "people_reasons", "recent", "recent_follows"), _build, _erase, upgrade=None)
