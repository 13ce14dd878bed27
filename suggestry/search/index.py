"""Full-text search: a LanceDB table, which a release carries as the rows of one part."""

import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from suggestry.core.text import search_terms

SEARCHED = ("title", "tags", "categories", "authors", "source", "text")
_TITLE_WEIGHT = 3
_TEXT_CHARACTERS = 20_000
_TERM_BYTES = 1_000
"""LanceDB leaves longer terms out. Its own limit of 40 is five syllables of Korean."""
_TABLE = "items"

Hits = list[tuple[str, float]]
"""Item ids with their BM25 scores, best first."""


def item_terms(item: Mapping[str, Any], columns: Collection[str] = SEARCHED) -> list[str]:
    def terms(name: str) -> list[str]:
        value = item[name] or ""
        return search_terms(value[:_TEXT_CHARACTERS] if isinstance(value, str) else " ".join(value))

    return [term for name in columns for term in terms(name) * (_TITLE_WEIGHT if name == "title" else 1)]


def documents(items: pl.DataFrame) -> pl.DataFrame:
    terms = [" ".join(item_terms(item)) for item in items.select(SEARCHED).iter_rows(named=True)]
    return items.select("item_id", terms=pl.Series(terms, dtype=pl.String)).filter(pl.col("terms") != "")


def build_index(searched: pl.DataFrame) -> pl.DataFrame:
    """The `path` and `content` of each file of an indexed table. There are none if there is nothing to search."""
    with tempfile.TemporaryDirectory() as folder:
        if searched.height:
            import lancedb  # Takes over a second, which a plan need not spend.
            from lancedb.index import FTS

            table = lancedb.connect(folder).create_table(
                _TABLE, searched.to_arrow(compat_level=pl.CompatLevel.oldest())
            )
            as_given = FTS(
                base_tokenizer="whitespace",
                lower_case=False,
                stem=False,
                remove_stop_words=False,
                ascii_folding=False,
                max_token_length=_TERM_BYTES,
            )
            table.create_index("terms", config=as_given)
        files = [
            (str(path.relative_to(folder)), path.read_bytes()) for path in Path(folder).rglob("*") if path.is_file()
        ]
    return pl.DataFrame(files, {"path": pl.String, "content": pl.Binary}, orient="row")


class SearchIndex:
    def __init__(self, files: pa.Table, folder: Path) -> None:
        """The files are unpacked to `folder`, unless it exists."""
        self._table = None
        if files.num_rows:
            import lancedb

            self._table = lancedb.connect(_unpacked(files, folder)).open_table(_TABLE)

    def search(self, terms: list[str], limit: int, *, needs_all: bool = False) -> Hits:
        """For any of the terms, or all. It blocks, for a few milliseconds."""
        if self._table is None or not terms:
            return []
        from lancedb.query import FullTextOperator, MatchQuery  # Which, unlike a query string, has no syntax.

        operator = FullTextOperator.AND if needs_all else FullTextOperator.OR
        query = MatchQuery(" ".join(terms), "terms", operator=operator)  # type: ignore[call-arg]
        hits = self._table.search(query).select(["item_id", "_score"]).limit(limit).to_arrow()
        return list(zip(hits["item_id"].to_pylist(), hits["_score"].to_pylist(), strict=True))


def _unpacked(files: pa.Table, folder: Path) -> Path:
    """The folder appears whole or not at all, so workers can share it."""
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent.parent) as scratch:
            for name, content in zip(files["path"], files["content"], strict=True):
                (path := Path(scratch, folder.name, name.as_py())).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.as_buffer())
            with suppress(OSError):  # Another worker was first.
                Path(scratch, folder.name).rename(folder)
    return folder
