"""The parts of a release. They are imported by name, because a step's fingerprint follows its imports."""

import polars as pl

from suggestry.bundle.part import Contents
from suggestry.bundle.parts import headlines, items, lists, online, people, readers, search, sign_ins, vectors

PARTS = [module.PART for module in (lists, items, headlines, readers, online, search, people, sign_ins, vectors)]


def build_tables(contents: Contents) -> dict[str, pl.DataFrame]:
    return {name: rows for part in PARTS for name, rows in zip(part.tables, part.build(contents), strict=True)}
