"""The words of the library. Topics are numbered so that `topic // TOPICS_PER_DISCIPLINE` is the discipline."""

import tomllib
from importlib.resources import files

import polars as pl
from numpy.random import Generator

from suggestry.synthetic.sampling import pick

WORDS = tomllib.loads(files("suggestry.synthetic").joinpath("vocabulary.toml").read_text(encoding="utf-8"))
TOPICS = pl.DataFrame(
    {"discipline": field["name"], "methods": field["methods"], "settings": field["settings"], **topic}
    for field in WORDS["disciplines"]
    for topic in field["topics"]
)
TOPICS_PER_DISCIPLINE = TOPICS.height // len(WORDS["disciplines"])
LANGUAGES = {"en": 0.955, "de": 0.015, "es": 0.015, "fr": 0.015}


def invent_names(rng: Generator, count: int, syllables: int) -> pl.Series:
    parts = [pick(rng, WORDS["syllables"], count) for _ in range(syllables)]
    return sum(parts[1:], start=parts[0]).str.to_titlecase()


def fill(templates: pl.Series, **slots: pl.Series) -> pl.Series:
    """Row by row, puts each slot's value in place of `{slot}`, and starts the result with a capital."""
    text = pl.lit(templates)
    for slot, values in slots.items():
        text = text.str.replace(f"{{{slot}}}", pl.lit(values), literal=True)
    return pl.select(text.str.head(1).str.to_uppercase() + text.str.slice(1)).to_series()
