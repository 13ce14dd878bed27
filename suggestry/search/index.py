"""Search by words and by meaning: LanceDB tables, which a release carries as the rows of one part."""

import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from suggestry.core.arrays import Scores
from suggestry.core.text import language_of
from suggestry.search.terms import SEARCHED, Hits, query_terms, stems
from suggestry.search.vectors import LEAST_LIKENESS, whitened_vectors

_TERM_BYTES = 1_000
"""LanceDB does not index longer terms. Its default of 40 bytes is only five syllables of Korean."""
_WORDS, _VECTORS = "items", "vectors"
_MOST_SCANNED = 10_000
"""Up to this many vectors, an exact scan is as fast as an index, so none is built."""


def documents(items: pl.DataFrame) -> pl.DataFrame:
    terms = [" ".join(stems(item, SEARCHED)) for item in items.select(*SEARCHED, "language").iter_rows(named=True)]
    columns = {"item_id": items["item_id"], "terms": terms, "language": list(map(language_of, items["language"]))}
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).filter(pl.col("terms") != "")


def build_index(searched: pl.DataFrame, embedded: pl.DataFrame | None = None) -> pl.DataFrame:
    """The `path` and `content` of each file of the indexed tables. There are none if there is nothing to search."""
    with tempfile.TemporaryDirectory() as folder:
        if searched.height:
            import lancedb  # Imported here because it takes over a second, and planning a build does not need it.

            database = lancedb.connect(folder)
            _index_words(database, searched)
            if embedded is not None and embedded.height:
                _index_vectors(database, embedded)
        files = [
            (str(path.relative_to(folder)), path.read_bytes()) for path in Path(folder).rglob("*") if path.is_file()
        ]
    return pl.DataFrame(files, {"path": pl.String, "content": pl.Binary}, orient="row")


def _index_words(database: Any, searched: pl.DataFrame) -> None:
    from lancedb.index import FTS, Bitmap

    table = database.create_table(_WORDS, searched.to_arrow(compat_level=pl.CompatLevel.oldest()))
    as_given = FTS(
        base_tokenizer="whitespace",
        lower_case=False,
        stem=False,
        remove_stop_words=False,
        ascii_folding=False,
        max_token_length=_TERM_BYTES,
    )
    table.create_index("terms", config=as_given)
    if searched["language"].n_unique() > 1:
        table.create_index("language", config=Bitmap())


def _index_vectors(database: Any, embedded: pl.DataFrame) -> None:
    from lancedb.index import IvfSq

    rows = embedded.select("item_id", vector=whitened_vectors(embedded)[0])
    table = database.create_table(_VECTORS, rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
    if rows.height > _MOST_SCANNED:
        table.create_index("vector", config=IvfSq(distance_type="cosine", num_partitions=int(rows.height**0.5) // 2))


class SearchIndex:
    """A release's full-text and vector indexes. A search blocks its thread for a few milliseconds."""

    def __init__(self, files: Callable[[], pa.Table], folder: Path) -> None:
        """Open the index in `folder`. If it is not there yet, call `files` and unpack them first."""
        self._words: Any = None
        self._vectors: Any = None
        self._languages: list[str] = []
        if tables := {path.stem for path in _unpacked(files, folder / "tables").iterdir()}:
            import lancedb

            database = lancedb.connect(folder / "tables")
            self._words = database.open_table(_WORDS)
            self._vectors = database.open_table(_VECTORS) if _VECTORS in tables else None
            spoken = self._words.search().select(["language"]).limit(None).to_arrow()
            self._languages = spoken["language"].unique().to_pylist()

    def search(self, text: str, limit: int, *, is_interest: bool = False) -> Hits:
        """Full-text search. A query matches items with any of its words, and an interest only those with all."""
        languages_by_terms = defaultdict(list)
        for language in self._languages:
            languages_by_terms[" ".join(query_terms(text, language, is_interest=is_interest))].append(language)
        hits = [
            hit for each in languages_by_terms.items() for hit in self._matching(*each, limit, needs_all=is_interest)
        ]
        return sorted(hits, key=lambda hit: -hit[1])[:limit]

    def nearest(self, vector: Scores, limit: int) -> Hits:
        """The items whose embeddings are nearest to a whitened vector."""
        if self._vectors is None:
            return []
        query = self._vectors.search(vector).distance_type("cosine").refine_factor(2)
        rows = query.select(["item_id", "_distance"]).limit(limit).to_list()
        return [(row["item_id"], cosine) for row in rows if (cosine := 1 - row["_distance"]) >= LEAST_LIKENESS]

    def _matching(self, terms: str, languages: list[str], limit: int, *, needs_all: bool) -> Hits:
        if self._words is None or not terms:
            return []
        # Unlike a query string, `MatchQuery` gives no character a special meaning.
        from lancedb.query import FullTextOperator, MatchQuery

        operator = FullTextOperator.AND if needs_all else FullTextOperator.OR
        query = self._words.search(MatchQuery(terms, "terms", operator=operator))  # type: ignore[call-arg]
        if len(languages) < len(self._languages):
            # Quoting with repr is safe here, since a language is two or three letters from a to z.
            query = query.where(f"language IN ({', '.join(map(repr, languages))})")
        hits = query.select(["item_id", "_score"]).limit(limit).to_arrow()
        return list(zip(hits["item_id"].to_pylist(), hits["_score"].to_pylist(), strict=True))


def _unpacked(files: Callable[[], pa.Table], folder: Path) -> Path:
    """Unpack the files into `folder` unless it exists. It appears atomically, so workers can share it."""
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (whole := Path(scratch, folder.name)).mkdir()
            for name, content in zip(*files().columns, strict=True):
                (path := whole / name.as_py()).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.as_buffer())
            with suppress(OSError):  # Another worker was first.
                whole.rename(folder)
    return folder
