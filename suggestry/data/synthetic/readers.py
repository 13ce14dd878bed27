"""Synthetic readers, their follows and their events.

Until the last step, `reader` and `paper` are row numbers and `time` is in microseconds.
"""

import string

import numpy as np
import polars as pl
from numpy.random import Generator

from suggestry.data.synthetic.papers import LANGUAGES, TOPICS, TOPICS_PER_DISCIPLINE
from suggestry.data.synthetic.sampling import (
    DAY,
    SECOND,
    pick,
    pick_by_share,
    pick_by_weight,
    pick_from_each,
    pick_in_groups,
    pick_times,
)
from suggestry.data.tables import TIME

SILENT_SHARE = 0.05
FOLLOWS_PER_READER = 5
CLIENTS = {"web": 0.7, "app": 0.3}
REACTIONS_PER_READ = {"save": 0.35, "like": 0.07, "rate": 0.06, "share": 0.03, "comment": 0.02}
ON_TOPIC_SHARE = 0.85
TRENDING_SHARE = 0.2
LIST_EVENT_SHARE = 0.15
LIST_LENGTH = 5
EVENTS_PER_LIST = 8.2  # The mean of what `_impressions` yields.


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


def make_events(
    rng: Generator, count: int, readers: pl.DataFrame, papers: pl.DataFrame, window: range, trending: int
) -> pl.DataFrame:
    read_count = round(count * (1 - LIST_EVENT_SHARE) / (1 + sum(REACTIONS_PER_READ.values())))
    list_count = round(count * LIST_EVENT_SHARE / EVENTS_PER_LIST)
    reads = _choose_papers(rng, _visits(rng, read_count, readers, window), readers, papers, window)
    reads = _with_trends(rng, reads, papers, window, trending)
    lists = _visits(rng, list_count, readers, window).with_columns(trace_token=_tokens(rng, list_count))
    slots = _choose_papers(rng, lists[np.repeat(np.arange(list_count), LIST_LENGTH)], readers, papers, window)
    return (
        pl.concat(_reading(rng, reads, readers, papers) + _impressions(rng, slots), how="diagonal")
        .filter(pl.col("time") < window.stop)
        .sort("time", maintain_order=True)
        .select(
            pl.lit(readers["user_id"]).gather(pl.col("reader")),
            pl.lit(papers["item_id"]).gather(pl.col("paper")),
            "event",
            pl.col("time").cast(TIME).alias("timestamp"),
            *("rating", "client", "device", "trace_token"),
        )
    )


def _visits(rng: Generator, count: int, readers: pl.DataFrame, window: range) -> pl.DataFrame:
    """Every active reader comes once, if `count` allows; the other visits go by level of activity."""
    activity = readers["activity"].to_numpy()
    once = rng.permutation(np.flatnonzero(activity))[:count]
    reader = np.concatenate([once, pick_by_weight(rng, activity, count - len(once))])
    client = pick_by_share(rng, CLIENTS, readers.height)
    device = pick(rng, ["phone", "phone", "tablet"], readers.height)
    habits = pl.DataFrame({"client": client, "device": device}).with_columns(
        device=pl.when(client="app").then("device").otherwise(pl.lit("desktop"))
    )
    return habits[reader].with_columns(reader=reader, time=pick_times(rng, window, count))


def _choose_papers(
    rng: Generator, visits: pl.DataFrame, readers: pl.DataFrame, papers: pl.DataFrame, window: range
) -> pl.DataFrame:
    """Gives each visit a paper that is already out, usually from one of the reader's topics."""
    topic = papers["topic"].to_numpy()
    own = pick_from_each(rng, readers["topics"].gather(visits["reader"])).to_numpy()
    wanted = np.where(rng.random(visits.height) < ON_TOPIC_SHARE, own, rng.choice(topic, visits.height))
    # Keys order papers by topic and then by time, so "in this topic and already published" is a range of keys.
    keys = topic * len(window) + np.maximum(papers["published"].to_physical().to_numpy() - window.start, 0)
    lowest = wanted * len(window)
    highest = lowest + visits["time"].to_numpy() - window.start
    return visits.with_columns(paper=pick_in_groups(rng, papers["appeal"].to_numpy(), keys, lowest, highest))


def _with_trends(rng: Generator, reads: pl.DataFrame, papers: pl.DataFrame, window: range, count: int) -> pl.DataFrame:
    """Diverts some of the last days' reads to a few little-read papers, so that daily volume stays as it was."""
    onset = window.stop - min(3 * DAY, len(window) // 4)
    is_out = pl.col("published").to_physical() <= onset
    eligible = papers.with_row_index().filter(is_out, ~pl.col("hidden"), pl.col("canonical_id").is_null())
    trending = eligible.sort("appeal")["index"].head(count).cast(pl.Int64).to_numpy()
    diverted = (reads["time"].to_numpy() >= onset) & (rng.random(reads.height) < TRENDING_SHARE)
    return reads.with_columns(paper=np.where(diverted, rng.choice(trending, reads.height), reads["paper"].to_numpy()))


def _reading(rng: Generator, reads: pl.DataFrame, readers: pl.DataFrame, papers: pl.DataFrame) -> list[pl.DataFrame]:
    reactions = {event: _follow_up(rng, reads, event, share) for event, share in REACTIONS_PER_READ.items()}
    rated = reactions["rate"]
    on_topic = readers["topics"].gather(rated["reader"]).list.contains(papers["topic"].gather(rated["paper"]))
    stars = rng.normal(np.where(on_topic.to_numpy(), 4.1, 2.5), 0.9)
    reactions["rate"] = rated.with_columns(rating=stars.round().clip(1, 5))
    opened = reads.with_columns(event=pick_by_share(rng, {"view": 0.7, "click": 0.3}, reads.height))
    return [opened, *reactions.values(), _follow_up(rng, reactions["save"], "remove", 0.03)]


def _impressions(rng: Generator, slots: pl.DataFrame) -> list[pl.DataFrame]:
    displayed = slots.unique(["trace_token", "paper"], maintain_order=True).with_columns(event=pl.lit("displayed"))
    in_view = _follow_up(rng, displayed, "in_view", 0.6)
    answered = _follow_up(rng, in_view, "click", 0.15)
    answers = pick_by_share(rng, {"click": 0.8, "dismiss": 0.2}, answered.height)
    return [displayed, in_view, answered.with_columns(event=answers)]


def _follow_up(rng: Generator, causes: pl.DataFrame, event: str, share: float) -> pl.DataFrame:
    chosen = causes.filter(rng.random(causes.height) < share)
    return chosen.with_columns(pl.col("time") + rng.integers(SECOND, 90 * SECOND, chosen.height), event=pl.lit(event))


def _tokens(rng: Generator, count: int) -> pl.Series:
    characters = rng.choice(list(string.ascii_letters + string.digits), (count, 11))
    return pl.Series(characters.view("U11").ravel(), dtype=pl.String)
