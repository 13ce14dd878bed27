"""The items' centred embeddings, one after another, and their centre. Both are empty if the site has none."""

import polars as pl
import pyarrow as pa

from suggestry.bundle.part import Contents, Part, Tables
from suggestry.search.vectors import centred_vectors

_TABLES = ("vectors", "centre")


def _build(contents: Contents) -> list[pl.DataFrame]:
    items = contents.snapshot.catalogue if contents.embedded is None else contents.embedded
    return [pl.DataFrame({"value": values.ravel()}) for values in centred_vectors(items)]


def _from_format_1(old: Tables) -> Tables:
    return dict.fromkeys(_TABLES, pa.table({"value": pa.array([], pa.float32())}))


PART = Part(_TABLES, _build, erase=None, from_format_1=_from_format_1)
