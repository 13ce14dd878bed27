"""Who a reader is, when people read both signed in and signed out.

An event whose `user_id` and `visitor_id` differ signs that account in on that device. Anonymous reading on a device
belongs to the first account that signs in there, until the device is known to be shared: by a second account, or a
`shared_device` event. An account's id is never treated as a device.

`recommend.live.sign_ins` applies the same rule one event at a time.
"""

import polars as pl

from suggestry.data.kinds import INTEREST, SHARED_DEVICE, WITHDRAWALS

ALWAYS, NEVER = -(2**62), 2**62
"""In epoch microseconds, before and after any real time."""

SIGNS_IN = (pl.col("user_id") != pl.col("visitor_id")).fill_null(False)
SIGN_INS = pl.Schema({"id": pl.String, "owner": pl.String, "shared_from": pl.Int64, "first_id": pl.String})
"""A device has its `owner`, if any, and `shared_from`. An account has the `first_id` that it was seen under."""

_MOMENT = pl.col("timestamp").dt.epoch("us").fill_null(ALWAYS)


def about_devices(kind: pl.Expr) -> pl.Expr:
    """Whether an event affects who owns a device."""
    return SIGNS_IN | ((kind == SHARED_DEVICE) & pl.col("visitor_id").is_not_null()).fill_null(False)


def sign_ins(events: pl.DataFrame) -> pl.DataFrame:
    """The `SIGN_INS` rows for some events, sorted by id. Their `event` must already be one of our kinds."""
    rows = events.filter(about_devices(pl.col("event"))).select("user_id", "visitor_id", "event", at=_MOMENT)
    if rows.is_empty():
        return SIGN_INS.to_frame()
    accounts = rows.filter(SIGNS_IN)["user_id"].unique()
    arrivals = rows.remove(pl.col("visitor_id").is_in(accounts.implode())).group_by(
        id="visitor_id", owner=pl.when(pl.col("event").ne_missing(SHARED_DEVICE)).then("user_id")
    )
    devices = (
        arrivals.agg(pl.min("at"))
        .sort("at", "owner")
        .group_by("id")
        .agg(pl.first("owner", "at"), shared_from=pl.col("at").slice(1, 1).first().fill_null(NEVER))
    )
    is_owned = pl.col("owner").is_not_null() & (pl.col("at") < pl.col("shared_from"))
    devices = devices.with_columns(
        pl.when(is_owned).then("owner"), pl.when(is_owned).then("shared_from").otherwise(ALWAYS)
    )
    theirs = events.filter(pl.col("user_id").is_in(accounts.implode()))
    theirs = theirs.filter(SIGNS_IN | pl.col("event").is_in(INTEREST + WITHDRAWALS))
    began = theirs.group_by(owner="user_id").agg(at=_MOMENT.min())
    began_on = devices.join(began, ["owner", "at"]).group_by("owner").agg(first_id=pl.min("id"))
    people = began.join(began_on, "owner", "left").select(id="owner", first_id=pl.coalesce("first_id", "owner"))
    return pl.concat([SIGN_INS.to_frame(), devices.drop("at"), people], how="diagonal_relaxed").sort("id")


def by_reader(events: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """Replace a device's id with its owner's in each event's `user_id`, where it applies.

    `known` is from `sign_ins`.
    """
    if (owned := known.drop_nulls("owner").select("owner", "shared_from", user_id="id")).is_empty():
        return events
    reader = pl.when(pl.col("shared_from") > _MOMENT).then("owner").otherwise("user_id")
    joined = events.join(owned, "user_id", "left", maintain_order="left")
    return joined.with_columns(user_id=reader).select(events.columns)
