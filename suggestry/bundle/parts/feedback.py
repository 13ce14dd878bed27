"""The latest impressions and clicks, from which a worker starts its click rates."""

import polars as pl

from suggestry.bundle.part import Changes, Contents, Part, ReadTable, Tables
from suggestry.core.text import code_of

_SCHEMA = pl.Schema(
    dict.fromkeys(["user", "item", "page", "position"], pl.Int32())
    | {"client": pl.UInt32(), "moment": pl.Float64(), "is_click": pl.Boolean(), "is_traced": pl.Boolean()}
)


def _build(contents: Contents) -> list[pl.DataFrame]:
    """A client is stored as the hash of its name."""
    rows, client = contents.snapshot.feedback, pl.col("client").fill_null("")
    codes = {name: code_of(name) for name in rows.select(client.unique()).to_series()}
    rows = rows.with_columns(
        pl.col("page").fill_null(-1),
        pl.col("position").fill_null(0),
        client.replace_strict(codes, return_dtype=pl.UInt32),
        moment=pl.col("timestamp").dt.epoch("us") / 1e6,
    )
    return [rows.select(_SCHEMA.names()).cast(_SCHEMA)]


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    numbers = read("people").select(pl.arg_where(pl.col("user_id").is_in(user_ids))).to_series().to_list()
    if (kept := (rows := read("feedback")).remove(pl.col("user").is_in(numbers))).height < rows.height:
        yield "feedback", kept


def _upgrade(old: Tables) -> Tables:
    return {"feedback": _SCHEMA.to_frame().to_arrow()}


PART = Part(("feedback",), _build, _erase, _upgrade)
