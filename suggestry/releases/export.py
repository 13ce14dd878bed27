"""Write a release's lists to a file."""

import logging
from pathlib import Path

import polars as pl

from suggestry.data.tables import ANYONE, FOLLOWS
from suggestry.erasure.marks import not_yet_scrubbed
from suggestry.erasure.rows import without_users
from suggestry.errors import SuggestryError
from suggestry.formats import Format, format_of, replacing, write_rows
from suggestry.home import Home
from suggestry.releases.history import live_release
from suggestry.releases.manifests import load_manifest
from suggestry.releases.packing import unpack

_OTHER_SEPARATORS = {Format.CSV: ";\t", Format.TSV: ";,\t"}
"""A spreadsheet that is set to another separator starts a cell at these too."""

logger = logging.getLogger(__name__)


def recommendations(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `item_id`, `rank` and `score`: of the live release, or of any kept candidate."""
    return _of_users(home, unpack(*_parts(home, candidate, "lists", "items")))


def similar_items(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`item_id`, `similar_id`, `rank` and `score`."""
    similar, items = _parts(home, candidate, "similar", "items")
    rows = unpack(similar.filter(~items["hidden"]), items)
    return rows.select(items["item_id"].gather(rows["item"]), pl.col("item_id").alias("similar_id"), "rank", "score")


def follows(home: Home, candidate: str | None = None) -> pl.DataFrame:
    """`user_id`, `followed_id`, `rank` and `score`: whom each user is suggested to follow."""
    (people,) = _parts(home, candidate, "people")
    rows = unpack(people.select("user_id", "scores", items="suggested"), people.select(item_id="user_id"))
    return _of_users(home, rows.rename({"item_id": "followed_id"}))


def _of_users(home: Home, rows: pl.DataFrame) -> pl.DataFrame:
    with home.state.read() as db:
        return without_users(FOLLOWS, rows, [ANYONE, *not_yet_scrubbed(db)])


def _parts(home: Home, candidate: str | None, *names: str) -> list[pl.DataFrame]:
    with home.state.read() as db:
        if not (candidate := candidate or live_release(db)):
            raise SuggestryError("Nothing has been published yet. Name a candidate with --candidate.")
        parts = load_manifest(db, candidate).parts
    return [home.lake.read(parts[name]) for name in names]


def write_file(rows: pl.DataFrame, path: Path) -> None:
    """The name gives the format."""
    others = _OTHER_SEPARATORS.get(file_format := format_of(path))
    with replacing(path) as file:
        write_rows(_without_formulas(rows, others) if others else rows, file, file_format)


def _without_formulas(rows: pl.DataFrame, separators: str) -> pl.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run. Plain numbers stay as they are."""
    text, formula = pl.col(pl.String), rf"""(^|[{separators}\r\n])([\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])"""
    is_formula = text.str.contains(formula) & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    if changed := rows.select(pl.sum_horizontal(pl.lit(0), is_formula.sum())).item():
        logger.warning(
            "%s values that a spreadsheet would run got a leading '. Other formats keep them as they are.", changed
        )
    return rows.with_columns(pl.when(is_formula).then(text.str.replace_all(formula, "$1'$2")).otherwise(text))
