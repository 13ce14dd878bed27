"""The items' words, tags, authors and other facets, as sparse matrices."""

import numpy as np
import polars as pl
from scipy import sparse

from suggestry.core.matrices.memos import once_each
from suggestry.core.matrices.products import strongest
from suggestry.core.matrices.rows import Matrix, from_cells, scaled, unit_rows
from suggestry.core.text import ENGLISH, language_of, stem, telling_words, without_accents
from suggestry.data.snapshot import Snapshot

_MOST_TERMS = 200
"""The most terms that one item keeps."""


def incidence(values: pl.Series) -> tuple[Matrix, pl.Series]:
    """One-hot encode a column of values or of lists. Returns the matrix, and the sorted values that are its columns."""
    cells = values.to_frame("value").with_row_index("row")
    cells = (cells.explode("value") if values.dtype == pl.List else cells).drop_nulls().unique()
    distinct = cells["value"].unique().sort()
    columns = cells.join(distinct.to_frame().with_row_index("column"), on="value")
    return from_cells(columns["row"], columns["column"], (len(values), len(distinct))), distinct


def tf_idf(present: Matrix) -> Matrix:
    """Unit-length TF-IDF rows. A term that is in only one row cannot link two rows, and is left out."""
    rows_with = np.bincount(present.indices, minlength=present.shape[1])
    rarity = np.log((present.shape[0] + 2) / (rows_with + 1)) * (rows_with > 1)
    return unit_rows(strongest(scaled(present, columns=rarity), _MOST_TERMS))


def terms_in(texts: pl.Series, languages: pl.Series) -> pl.DataFrame:
    """Tokenize texts: a `row`, `word`, `term` and `form` for each word that is not a stop word. The term is the stem.

    Items are compared by forms. A form is the stem too, except in English, where the ending helps to tell topics apart.
    Each distinct run of letters is tokenized once, which is many times faster than tokenizing every text.
    """
    tags = languages.unique()
    spoken = languages.replace_strict(tags, [language_of(tag) for tag in tags], return_dtype=pl.String)
    runs = pl.DataFrame({"run": texts.str.extract_all(r"[\p{L}\p{M}\p{N}]+").list.unique(), "language": spoken})
    runs = runs.with_row_index("row").explode("run").drop_nulls()
    vocabulary = [
        (run, language, word, term := stem(word, language), without_accents(word) if language == ENGLISH else term)
        for run, language in runs.select("run", "language").unique().iter_rows()
        for word in telling_words(run, language)
        if len(word) > 1 or not word.isascii()
    ]
    known = pl.DataFrame(
        vocabulary, dict.fromkeys(("run", "language", "word", "term", "form"), pl.String), orient="row"
    )
    return runs.join(known, ["run", "language"]).select("row", "word", "term", "form")


@once_each
def item_terms(snapshot: Snapshot) -> tuple[Matrix, pl.DataFrame]:
    """Items by terms, and each `term` with its `reason` and `evidence`. Terms are words, authors, sources and years.

    The evidence of a form is its commonest spelling.
    """
    catalogue = snapshot.catalogue
    prose = pl.concat_str(
        "title", "text", pl.col("tags", "categories").list.join(" "), separator=" ", ignore_nulls=True
    )
    found = terms_in(catalogue.select(prose).to_series(), catalogue["language"])
    key = ["term", "form"]
    spellings = found.group_by(*key, "word").len().sort(*key, "len", "word", descending=[False, False, True, False])
    forms = spellings.unique(key, keep="first", maintain_order=True)
    cells = found.join(forms.select(key).with_row_index("column"), key).select("row", "column").unique()
    blocks = [from_cells(cells["row"], cells["column"], (catalogue.height, forms.height))]
    names = [forms.select("term", reason=pl.repeat("word", pl.len()), evidence="word")]
    facets = catalogue.select(author="authors", source="source", year=pl.col("published").dt.year().cast(pl.String))
    for facet in facets:
        present, values = incidence(facet)
        blocks.append(present)
        names.append(values.to_frame("term").with_columns(reason=pl.repeat(facet.name, pl.len()), evidence="term"))
    return sparse.hstack(blocks, "csr"), pl.concat(names)


def lacks_content(snapshot: Snapshot) -> str | None:
    described = snapshot.catalogue.select("title", "text", "tags", "categories", "authors", "source")
    return None if any(column.count() for column in described) else "titles, texts, tags, authors or sources"
