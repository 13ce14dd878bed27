"""A synthetic research library of any size, for the demo and the benchmarks."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from suggestry.data.synthetic.papers import TOPICS, TOPICS_PER_DISCIPLINE, make_papers
from suggestry.data.synthetic.readers import make_events, make_follows, make_readers
from suggestry.data.synthetic.sampling import DAY

MIN_ITEMS_PER_DISCIPLINE = 20


@dataclass(frozen=True)
class SyntheticSite:
    events: pl.DataFrame
    items: pl.DataFrame
    users: pl.DataFrame
    follows: pl.DataFrame


def generate_site(
    *,
    users: int = 600,
    items: int = 2000,
    events: int = 30_000,
    days: int = 45,
    end: datetime = datetime(2026, 1, 1, tzinfo=UTC),
    trending: int = 4,
    seed: int = 0,
) -> SyntheticSite:
    """The four input tables, with about `events` events in [end - days, end). Equal arguments give equal frames.

    `trending` little-read papers take a fifth of the last days' reads.
    A small catalogue covers fewer disciplines. An `end` with no time zone is in UTC.
    """
    if users < 1 or items < MIN_ITEMS_PER_DISCIPLINE or days < 1 or events < 0:
        raise ValueError(f"A site needs at least 1 user, {MIN_ITEMS_PER_DISCIPLINE} items, 1 day and 0 events.")
    rng = np.random.default_rng(seed)
    stop = (end.replace(tzinfo=end.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    window = range(stop - days * DAY, stop)
    topics = min(TOPICS.height, items // MIN_ITEMS_PER_DISCIPLINE * TOPICS_PER_DISCIPLINE)
    readers = make_readers(rng, users, topics)
    papers = make_papers(rng, items, topics, readers, window)
    return SyntheticSite(
        users=readers.drop("topics", "activity"),
        items=papers.drop("topic", "appeal"),
        follows=make_follows(rng, readers, window),
        events=make_events(rng, events, readers, papers, window, trending),
    )
