"""Find erased users in rows and in free text, and take them out of rows."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

import polars as pl

from suggestry.data.kinds import OF_A_PERSON
from suggestry.data.tables import ITEMS, Table
from suggestry.storage.eventlog.tombstones import erased_among

PEOPLE = ("user_id", "followed_id")
_OF_A_PERSON = pl.col("event").str.starts_with(OF_A_PERSON)
AUTHORS = "author_ids"
_BETWEEN_IDS = [re.compile(each) for each in (",", ";", r"\t", r"\|", "::", '"', "'", r"[,;\t|\"']", r"[^\w.@+-]+")]
_IN_QUOTES = re.compile(r'"(?:[^"]|"")*+"')
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def without_users(table: Table, rows: pl.DataFrame, user_ids: Collection[str]) -> pl.DataFrame:
    """The rows without those of these users, in the same order. An item stays, and loses them from `author_ids`."""
    ids = pl.Series(list(user_ids), dtype=pl.String).implode()
    if table is ITEMS and AUTHORS in rows.columns:
        return rows.with_columns(pl.col(AUTHORS).list.filter(~pl.element().is_in(ids)))
    if {"event", "item_id"} <= set(rows.columns):
        rows = rows.remove(_OF_A_PERSON & pl.col("item_id").is_in(ids))
    if "visitor_id" in rows.columns:  # An account's rows stay when a device is erased.
        is_erased = pl.col("visitor_id").is_in(ids)
        signed_out = pl.col("user_id").fill_null("") == "" if "user_id" in rows.columns else pl.lit(True)
        rows = rows.remove(is_erased & signed_out).with_columns(pl.when(~is_erased).then("visitor_id"))
    return rows.remove(pl.any_horizontal(False, *(pl.col(name).is_in(ids) for name in PEOPLE if name in rows.columns)))


def erased_in(rows: pl.DataFrame, tombstones: Collection[str]) -> list[str]:
    """The erased users whom these rows name."""
    if not tombstones:
        return []
    columns = [rows[name] for name in (*PEOPLE, "visitor_id") if name in rows.columns]
    columns += [rows.filter(_OF_A_PERSON)["item_id"]] if {"event", "item_id"} <= set(rows.columns) else []
    columns += [rows[AUTHORS].explode()] if AUTHORS in rows.columns else []
    return erased_among(pl.concat(columns).unique().drop_nulls(), tombstones) if columns else []


def mentions_erased(text: str, tombstones: Collection[str]) -> bool:
    """Whether an erased id stands in the text as a whole value or word: `ann` does in `ann,7`, but not in `anna,7`."""
    parts = {part.strip() for each in _unquoted(text) for gap in _BETWEEN_IDS for part in (each, *gap.split(each))}
    return bool(erased_among(parts, tombstones))


def rows_mentioning(cells: pl.DataFrame, tombstones: Collection[str]) -> pl.Series:
    """Whether a cell of each row is an erased id, or is a list or an object that mentions one."""
    found = pl.repeat(False, cells.height, eager=True)
    for column in cells.select(pl.col(pl.String)):
        values = column.drop_nulls().unique()
        nested = [
            each for each in values.filter(values.str.contains(r"^[\[{]|\|")) if mentions_erased(each, tombstones)
        ]
        found |= column.is_in([*erased_among(values, tombstones), *nested]).fill_null(False)
    return found


def _unquoted(text: str) -> Iterator[str]:
    yield text
    for value in _IN_QUOTES.findall(text):
        yield value[1:-1].replace('""', '"')
    for value in _JSON_STRING.findall(text):
        with suppress(ValueError):
            yield json.loads(value)
