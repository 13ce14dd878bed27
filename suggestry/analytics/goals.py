"""Credit finishes and conversions to the list that led to them.

A finish goes to the reader's latest click on its item, and a conversion to their latest click on any item. An account
and its devices are one reader, by the rule in `data.visitors`. A reader's goals are credited afresh whenever they have
a new click, goal or sign-in, so the order in which events arrive does not matter.
"""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl
from sqlalchemy import Connection, select

from suggestry.core.times import DAY
from suggestry.data.kinds import CONVERT, FINISH, SHARED_DEVICE, SIGN_IN
from suggestry.data.visitors import ALWAYS, about_devices, by_reader, sign_ins
from suggestry.storage import schema
from suggestry.storage.bulk import among
from suggestry.storage.eventlog.feedback import HAS_TIME, NO_TRACE, Feedback, find_feedback, reader_key
from suggestry.storage.statements import insert_rows, select_rows

_WINDOW_SECONDS = {FINISH: DAY, CONVERT: 7 * DAY}
"""How long after a click each goal is still credited to it."""

SignIn = tuple[int, int, int]
"""The keys of an account and a device, and a time. Equal keys say that the device is shared from then on."""

_FEEDBACK = pl.Schema(dict.fromkeys(Feedback._fields, pl.Int64) | {"kind": pl.String})
_SIGN_INS = pl.Schema(dict.fromkeys(("user_id", "visitor_id", "at"), pl.Int64))
_TIMESTAMP = pl.from_epoch("at", time_unit="us").alias("timestamp")


def sign_ins_in(events: pl.DataFrame) -> list[SignIn]:
    """The first sign-in of each account on each device, among events that have a `kind`."""
    account = pl.when(pl.col("kind") == SHARED_DEVICE).then("visitor_id").otherwise("user_id").alias("account")
    first = pl.col("timestamp").dt.epoch("us").fill_null(ALWAYS).min()
    rows = events.filter(about_devices(pl.col("kind"))).group_by(account, "visitor_id").agg(first)
    return [(reader_key(account), reader_key(device), at) for account, device, at in rows.iter_rows()]


def save_sign_ins(db: Connection, new: Sequence[SignIn]) -> None:
    keep_first = "(account, device) DO UPDATE SET at = excluded.at WHERE excluded.at < sign_ins.at"
    insert_rows(db, schema.sign_ins, ("account", "device", "at"), new, keep_first)


def credit_goals(
    db: Connection, new: set[Feedback], signed_in: Iterable[SignIn]
) -> tuple[set[Feedback], set[Feedback]]:
    """The rows to delete and the rows to insert, so that the table has the new feedback and every goal is credited."""
    timed = {row for row in new if row.at}
    if not (readers := {row.reader for row in timed} | {key for *keys, _ in signed_in for key in keys}):
        return set(), new
    readers |= {owner for device, owner in _owners(db, readers).items() if device in readers}
    ids = readers | {device for device, owner in _owners(db, readers).items() if owner in readers}
    stored = find_feedback(db, "reader", ids, HAS_TIME)
    histories = _by_reader(db, stored | timed).filter(pl.col("user_id").is_in(list(readers)))
    credited = dict(_credit(histories))
    outdated = {goal for goal in credited if goal in stored} - set(credited.values())
    return outdated, (new.difference(credited) | set(credited.values())) - stored


def last_conversions(db: Connection) -> dict[int, int]:
    """The time of each reader's latest conversion, whether or not a list led to it, by the reader's key."""
    rows = select_rows(db, select(schema.feedback).filter_by(kind=CONVERT).where(HAS_TIME), Feedback)
    return dict(_by_reader(db, set(rows)).group_by("user_id").agg(pl.max("at")).iter_rows())


def _credit(histories: pl.DataFrame) -> Iterator[tuple[Feedback, Feedback]]:
    """Each goal as it is, and as it should be."""
    last_clicks: dict[tuple[int, int], Feedback] = {}  # By reader and item. The item 0 stands for any.
    in_order = histories.sort("at", pl.col("kind") != "click", "trace_id", "item_code")
    for reader, *columns in in_order.select("user_id", *Feedback._fields).iter_rows():
        event = Feedback(*columns)
        if event.kind == "click":
            last_clicks[reader, event.item_code] = last_clicks[reader, 0] = event
            continue
        item_code = event.item_code if event.kind == FINISH else 0
        click = last_clicks.get((reader, item_code))
        if click and event.at - click.at <= _WINDOW_SECONDS[event.kind] * 1_000_000:
            yield event, event._replace(trace_id=click.trace_id, item_code=click.item_code)
        else:
            yield event, event._replace(trace_id=NO_TRACE, item_code=item_code)


def _by_reader(db: Connection, rows: set[Feedback]) -> pl.DataFrame:
    """The rows, with the key of the account or device whose reading each is in `user_id`."""
    events = pl.DataFrame(map(tuple, rows), _FEEDBACK, orient="row").with_columns(_TIMESTAMP, user_id="reader")
    return by_reader(events, _devices(db, {row.reader for row in rows}))


def _owners(db: Connection, keys: set[int]) -> dict[int, int]:
    return dict(_devices(db, keys).drop_nulls("owner").select("id", "owner").iter_rows())


def _devices(db: Connection, keys: set[int]) -> pl.DataFrame:
    """`data.visitors.sign_ins`, of the sign-ins that have one of these keys as their account or their device."""
    table = schema.sign_ins
    conditions = (*among(table.c.account, keys), *among(table.c.device, keys))
    rows = [row for each in conditions for row in select_rows(db, select(table).where(each), tuple[int, int, int])]
    kind = pl.when(pl.col("user_id") == pl.col("visitor_id")).then(pl.lit(SHARED_DEVICE)).otherwise(pl.lit(SIGN_IN))
    events = pl.DataFrame(rows, _SIGN_INS, orient="row").with_columns(_TIMESTAMP, event=kind)
    return sign_ins(events).cast({"id": pl.Int64, "owner": pl.Int64})
