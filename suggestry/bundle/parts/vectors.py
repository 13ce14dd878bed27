"""The items' whitened embeddings and their `Whitening`, as columns of numbers that are empty if the site has none."""

import polars as pl
import pyarrow as pa

from suggestry.bundle.part import Contents, Part, Tables
from suggestry.core.arrays import Scores
from suggestry.search.vectors import Whitening, whitened_vectors

_TABLES = ("vectors", "centre", "whitening")


def _build(contents: Contents) -> list[pl.DataFrame]:
    items = contents.snapshot.catalogue if contents.embedded is None else contents.embedded
    vectors, whitening = whitened_vectors(items)
    return [pl.DataFrame({"value": values.ravel()}) for values in (vectors, *whitening)]


def _from_format_1(old: Tables) -> Tables:
    return dict.fromkeys(_TABLES, pa.table({"value": pa.array([], pa.float32())}))


def read_vectors(tables: Tables) -> tuple[Scores, Whitening]:
    """The item vectors and the `Whitening` of a release, which must have embeddings."""
    vectors, centre, matrix = (tables[name]["value"].to_numpy() for name in _TABLES)
    return vectors.reshape(-1, len(centre)), Whitening(centre, matrix.reshape(-1, len(centre)))


PART = Part(_TABLES, _build, erase=None, upgrade=_from_format_1)
