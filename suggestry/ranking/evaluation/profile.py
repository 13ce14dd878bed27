"""Histograms and counts that describe a site's data, for the evaluation report."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suggestry.core.matrices.rows import lengths
from suggestry.data.snapshot import Snapshot

ITEMS_PER_USER, USERS_PER_ITEM = "Users, by items liked", "Items, by readers"
CATEGORIES, MISSING = "Items in the commonest categories", "Missing values, in percent"

_ITEM_COLUMNS = ("title", "text", "authors", "tags", "categories", "source", "language", "published")
_MOST_CATEGORIES = 12


def profile(snapshot: Snapshot) -> pl.DataFrame:
    """Each `chart`'s bars, as `label` and `value`."""
    catalogue, users = snapshot.catalogue, snapshot.profiles[1:]
    categories = catalogue["categories"].explode(empty_as_null=True).fill_null("(none)").value_counts()
    columns = {f"items.{name}": catalogue[name] for name in _ITEM_COLUMNS}
    columns |= {f"users.{name}": users[name] for name in ("discipline", "interests")}
    columns["events.timestamp"] = snapshot.pairs["first"]
    charts = {
        ITEMS_PER_USER: _histogram(lengths(snapshot.likes)[1:]),
        USERS_PER_ITEM: _histogram(lengths(snapshot.readers)),
        CATEGORIES: categories.sort("count", "categories", descending=[True, False]).head(_MOST_CATEGORIES).rows(),
        MISSING: [(name, 100 * column.null_count() / max(len(column), 1)) for name, column in columns.items()],
    }
    bars = [(chart, label, float(value)) for chart, values in charts.items() for label, value in values]
    return pl.DataFrame(bars, ["chart", "label", "value"], orient="row")


def _histogram(counts: NDArray[np.int64]) -> list[tuple[str, int]]:
    """Bins that double in width, since activity has a long tail."""
    sizes = np.bincount(np.frexp(counts)[1])
    return [
        (str(power) if power < 2 else f"{2 ** (power - 1):,}-{2**power - 1:,}", size)
        for power, size in enumerate(sizes)
    ]
