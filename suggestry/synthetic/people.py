"""Readers, and who follows whom."""

import numpy as np
import polars as pl
from numpy.random import Generator

from suggestry.data.tables import TIME
from suggestry.synthetic.sampling import pick_by_share, pick_by_weight, pick_in_groups, pick_times
from suggestry.synthetic.vocabulary import LANGUAGES, TOPICS, TOPICS_PER_DISCIPLINE

SILENT_SHARE = 0.05
FOLLOWS_PER_READER = 5


def make_readers(rng: Generator, count: int, topics: int) -> pl.DataFrame:
    """The users table, with each reader's `topics` (the main one first) and level of `activity`."""
    main = rng.integers(topics, size=count)
    siblings = main - main % TOPICS_PER_DISCIPLINE + rng.integers(TOPICS_PER_DISCIPLINE, size=(2, count))
    activity = rng.lognormal(sigma=1.1, size=count)
    activity[rng.choice(count, round(count * SILENT_SHARE), replace=False)] = 0
    user_id = "reader-" + pl.int_range(count, eager=True).cast(pl.String).str.zfill(4)
    own = pl.Series(np.column_stack([main, *siblings])).arr.to_list().list.unique(maintain_order=True)
    return pl.DataFrame(
        {
            "user_id": user_id,
            "discipline": TOPICS["discipline"].gather(main),
            "interests": own.list.eval(pl.element().replace_strict(dict(enumerate(TOPICS["name"])))),
            "language": pick_by_share(rng, LANGUAGES, count),
            "email": user_id + "@example.org",
            "topics": own,
            "activity": activity,
        }
    )


def make_follows(rng: Generator, readers: pl.DataFrame, window: range) -> pl.DataFrame:
    count = readers.height * FOLLOWS_PER_READER
    discipline = readers["topics"].list.first().to_numpy() // TOPICS_PER_DISCIPLINE
    follower = pick_by_weight(rng, rng.lognormal(size=readers.height), count)
    among = np.where(rng.random(count) < 0.85, discipline[follower], rng.choice(discipline, count))
    followed = pick_in_groups(rng, rng.lognormal(sigma=1.5, size=readers.height), discipline, among, among)
    mutual = rng.random(count) < 0.2
    return (
        pl.DataFrame(
            {
                "user_id": readers["user_id"].gather(np.concatenate([follower, followed[mutual]])),
                "followed_id": readers["user_id"].gather(np.concatenate([followed, follower[mutual]])),
                "timestamp": pl.Series(pick_times(rng, window, count + int(mutual.sum()))).cast(TIME),
            }
        )
        .filter(pl.col("user_id") != pl.col("followed_id"))
        .unique(["user_id", "followed_id"], keep="first", maintain_order=True)
    )
