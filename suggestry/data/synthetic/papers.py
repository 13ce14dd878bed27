"""Synthetic papers. Topics are numbered so that `topic // TOPICS_PER_DISCIPLINE` is the discipline."""

import tomllib
from importlib.resources import files

import numpy as np
import polars as pl
from numpy.random import Generator

from suggestry.data.synthetic.sampling import DAY, Ints, pick, pick_by_share, pick_from_each, pick_in_groups
from suggestry.data.tables import TIME

WORDS = tomllib.loads(files("suggestry.data.synthetic").joinpath("vocabulary.toml").read_text(encoding="utf-8"))
TOPICS = pl.DataFrame(
    {"discipline": field["name"], "methods": field["methods"], "settings": field["settings"], **topic}
    for field in WORDS["disciplines"]
    for topic in field["topics"]
)
TOPICS_PER_DISCIPLINE = TOPICS.height // len(WORDS["disciplines"])
LANGUAGES = {"en": 0.955, "de": 0.015, "es": 0.015, "fr": 0.015}
DUPLICATE_SHARE = 0.01
NEW_SHARE = 0.15


def invent_names(rng: Generator, count: int, syllables: int) -> pl.Series:
    parts = [pick(rng, WORDS["syllables"], count) for _ in range(syllables)]
    return sum(parts[1:], start=parts[0]).str.to_titlecase()


def fill(templates: pl.Series, **slots: pl.Series) -> pl.Series:
    """Row by row, puts each slot's value in place of `{slot}`, and starts the result with a capital."""
    text = pl.lit(templates)
    for slot, values in slots.items():
        text = text.str.replace(f"{{{slot}}}", pl.lit(values), literal=True)
    return pl.select(text.str.head(1).str.to_uppercase() + text.str.slice(1)).to_series()


def make_papers(rng: Generator, count: int, topics: int, readers: pl.DataFrame, window: range) -> pl.DataFrame:
    """The items table, with each paper's `topic` and `appeal`. Paper i < `topics` is of topic i, and not new."""
    duplicates = round(count * DUPLICATE_SHARE)
    works = count - duplicates
    topic = np.arange(works) % topics
    is_new = (rng.random(works) < NEW_SHARE) & (np.arange(works) >= topics)
    published = window.start + np.where(
        is_new, rng.integers(len(window), size=works), -DAY * rng.integers(1, 999, works)
    )
    original = np.concatenate([np.arange(works), rng.choice(works, duplicates, replace=False)])
    item_id = "10.5555/synth." + pl.int_range(count, eager=True).cast(pl.String).str.zfill(5)
    papers = _write(rng, topic).hstack(_credit(rng, topic, readers))
    return papers.with_columns(topic=topic, published=pl.Series(published).cast(TIME))[original].select(
        item_id.alias("item_id"),
        pl.all(),
        canonical_id=pl.when(pl.int_range(count) >= works).then(item_id.gather(original)),
        url="https://example.org/papers/" + item_id,
        hidden=pl.int_range(count).is_in(rng.choice(works, max(1, count // 400), replace=False).tolist()),
        synthetic=pl.lit("true"),
        appeal=rng.lognormal(sigma=1.3, size=count),
    )


def _write(rng: Generator, topic: Ints) -> pl.DataFrame:
    count = len(topic)
    rows = TOPICS[topic].with_columns(language=pick_by_share(rng, LANGUAGES, count))
    subjects = rows.select(pl.coalesce(pl.when(language=code).then(pl.col(code)) for code in LANGUAGES)).to_series()
    phrasing = pl.DataFrame({"language": code, **phrases} for code, phrases in WORDS["languages"].items())
    rows = rows.join(phrasing, on="language", maintain_order="left")
    slots = {
        "subject": pick_from_each(rng, subjects),
        "method": pick_from_each(rng, rows["methods"]),
        "setting": pick_from_each(rng, rows["settings"]),
        "angle": pick(rng, WORDS["angles"], count),
        "topic": rows["name"],
    }
    venue = rng.integers(len(WORDS["venues"]), size=count)
    place = invent_names(rng, len(WORDS["venues"]), syllables=3).gather(venue)
    return rows.select(
        title=fill(pick_from_each(rng, rows["titles"]), **slots),
        text=fill(pick_from_each(rng, rows["abstracts"]), **slots),
        tags=pl.concat_list("name", slots["subject"], slots["method"]),
        categories=pl.concat_list("discipline"),
        source=fill(pl.Series(WORDS["venues"]).gather(venue), place=place, discipline=rows["discipline"]),
        language="language",
    )


def _credit(rng: Generator, topic: Ints, readers: pl.DataFrame) -> pl.DataFrame:
    """One to four authors a paper, all working on its topic. A fifth of the readers are among the candidates."""
    members = readers.head(readers.height // 5).select("user_id", topic=pl.col("topics").list.first())
    authors = pl.concat([members, pl.DataFrame({"topic": topic})], how="diagonal")
    names = invent_names(rng, authors.height, syllables=2) + " " + invent_names(rng, authors.height, syllables=3)
    paper = np.repeat(np.arange(len(topic)), rng.integers(1, 5, len(topic)))
    output = rng.lognormal(size=authors.height)
    author = pick_in_groups(rng, output, authors["topic"].to_numpy(), topic[paper], topic[paper])
    return (
        pl.DataFrame({"paper": paper, "authors": names.gather(author), "author_ids": authors["user_id"].gather(author)})
        .unique(maintain_order=True)
        .group_by("paper", maintain_order=True)
        .agg("authors", pl.col("author_ids").drop_nulls())
        .drop("paper")
    )
