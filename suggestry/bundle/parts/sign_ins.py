"""The devices that accounts have signed in on, and those accounts. See `data.visitors`."""

import polars as pl

from suggestry.bundle.columns import indexed
from suggestry.bundle.part import Changes, Contents, Part, ReadTable, Tables
from suggestry.data.visitors import ALWAYS, SIGN_INS


def _packed(rows: pl.DataFrame) -> pl.DataFrame:
    return indexed(rows.with_columns(pl.col("shared_from").fill_null(ALWAYS)))


def _build(contents: Contents) -> list[pl.DataFrame]:
    return [_packed(contents.snapshot.sign_ins)]


def _erase(read: ReadTable, user_ids: list[str]) -> Changes:
    kept = (rows := read("sign_ins")).remove(pl.col("id").is_in(user_ids) | pl.col("owner").is_in(user_ids))
    kept = kept.with_columns(first_id=pl.when(pl.col("first_id").is_in(user_ids)).then("id").otherwise("first_id"))
    if not kept.equals(rows):
        yield "sign_ins", indexed(kept)


def _from_format_1(old: Tables) -> Tables:
    return {"sign_ins": _packed(SIGN_INS.to_frame()).to_arrow(compat_level=pl.CompatLevel.oldest())}


PART = Part(("sign_ins",), _build, _erase, _from_format_1)
