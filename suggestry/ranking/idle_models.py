"""Find the models whose candidates a ranker can do without, so that a large site's build need not ask for them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from suggestry.core.arrays import Floats, Indices
from suggestry.data.snapshot import Snapshot
from suggestry.ranking.pool import FittedModels

LARGE_SITE = 50_000
"""With this many users who have read something, the search saves more time than it takes."""
SAMPLED_USERS = 500


def find_idle_models(
    sources: FittedModels, users: Indices, lists_of: Callable[[Indices, list[str]], pl.DataFrame]
) -> list[str]:
    """Leave out each model's candidates in turn, and keep them out if a sample of lists stays nearly as it was.

    `lists_of` gives the lists of some of `users` without some models' candidates. Lists are compared with each other,
    and not by accuracy, which is too noisy to show a loss of one per cent.
    """
    snapshot, idle = sources.snapshot, list[str]()
    readers = users[snapshot.has_history[users]]
    if snapshot.has_history.sum() < LARGE_SITE or len(readers) < SAMPLED_USERS or _lacks_dates(snapshot):
        return idle
    sample = readers[:: len(readers) // SAMPLED_USERS]
    before = lists_of(sample, idle)
    for name in sources.models:
        after = lists_of(sample, [*idle, name])
        first_page, whole = _shares_kept(before, after, 20), _shares_kept(before, after, 100)
        # The minimum protects a model that matters to only a few readers, such as those who follow someone.
        if first_page.mean() >= 0.98 and first_page.min() >= 0.5 and whole.mean() >= 0.95:
            idle, before = [*idle, name], after
    return idle


def _lacks_dates(snapshot: Snapshot) -> bool:
    """Whether events have times, but most item records have no publication date.

    A cut by time keeps such an item only once it has been read, so it cannot show which models reach unread ones.
    """
    return bool(snapshot.now and 2 * snapshot.catalogue["published"].count() < snapshot.summary["items"].item())


def _shares_kept(before: pl.DataFrame, after: pl.DataFrame, places: int) -> Floats:
    """For each user, the share of the items in their first places that are still among those."""
    before, after = (lists.filter(pl.col("rank") <= places) for lists in (before, after))
    found = before.join(after.select("user", "item", is_kept=True), ["user", "item"], "left")
    return np.sort(found.group_by("user").agg(pl.count("is_kept") / pl.len())["is_kept"].to_numpy())
