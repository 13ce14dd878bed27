"""Text and lists, as sparse matrices."""

import numpy as np
import polars as pl

from suggestry.core.text import words
from suggestry.data.snapshot import Snapshot
from suggestry.matrices.memos import once_each
from suggestry.matrices.products import strongest
from suggestry.matrices.rows import Matrix, from_cells, scaled, unit_rows

_MOST_TERMS = 200
"""The most terms that one item keeps."""


def incidence(values: pl.Series) -> tuple[Matrix, pl.Series]:
    """Rows by distinct values, 1 where a row has the value, and those values in order. A row may hold a list."""
    cells = values.to_frame("value").with_row_index("row")
    cells = (cells.explode("value") if values.dtype == pl.List else cells).drop_nulls().unique()
    distinct = cells["value"].unique().sort()
    columns = cells.join(distinct.to_frame().with_row_index("column"), on="value")
    return from_cells(columns["row"], columns["column"], (len(values), len(distinct))), distinct


def tf_idf(present: Matrix) -> Matrix:
    """Unit rows, in which rare terms weigh more. A term of only one row joins it to no other, and is left out."""
    rows_with = np.bincount(present.indices, minlength=present.shape[1])
    rarity = np.log((present.shape[0] + 2) / (rows_with + 1)) * (rows_with > 1)
    return unit_rows(strongest(scaled(present, columns=rarity), _MOST_TERMS))


@once_each
def item_terms(snapshot: Snapshot) -> tuple[Matrix, pl.DataFrame]:
    """Items by terms, and each term's `reason` and `evidence`. Terms are words, authors, sources and years."""
    prose = pl.concat_str(
        "title", "text", pl.col("tags", "categories").list.join(" "), separator=" ", ignore_nulls=True
    )
    kinds = {
        "word": words(prose),
        "author": pl.col("authors"),
        "source": pl.concat_list("source"),
        "year": pl.concat_list(pl.col("published").dt.year().cast(pl.String)),
    }
    labelled = [values.list.eval(f"{kind}:" + pl.element()).fill_null([]) for kind, values in kinds.items()]
    present, names = incidence(snapshot.catalogue.select(pl.concat_list(labelled)).to_series())
    return present, names.str.splitn(":", 2).struct.rename_fields(["reason", "evidence"]).struct.unnest()


def lacks_content(snapshot: Snapshot) -> str | None:
    described = snapshot.catalogue.select("title", "text", "tags", "categories", "authors", "source")
    return None if any(column.count() for column in described) else "titles, texts, tags, authors or sources"
