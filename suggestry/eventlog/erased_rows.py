"""Take users out of a table's rows."""

from collections.abc import Collection

import polars as pl

from suggestry.data.tables import ITEMS, Table
from suggestry.eventlog.tombstones import erased_among

PEOPLE = ("user_id", "followed_id")
AUTHORS = "author_ids"


def without_users(table: Table, rows: pl.DataFrame, user_ids: Collection[str]) -> pl.DataFrame:
    """The other people's rows, in their order. An item stays, but no longer has these users in `author_ids`."""
    ids = pl.Series(list(user_ids), dtype=pl.String).implode()
    if table is ITEMS and AUTHORS in rows.columns:
        return rows.with_columns(pl.col(AUTHORS).list.filter(~pl.element().is_in(ids)))
    return rows.remove(pl.any_horizontal(False, *(pl.col(name).is_in(ids) for name in PEOPLE if name in rows.columns)))


def erased_in(rows: pl.DataFrame, tombstones: Collection[str]) -> list[str]:
    """The erased users whom these rows name."""
    if not tombstones:
        return []
    columns = [rows[name] for name in PEOPLE if name in rows.columns]
    columns += [rows[AUTHORS].explode()] if AUTHORS in rows.columns else []
    return erased_among(pl.concat(columns).unique().drop_nulls(), tombstones) if columns else []
