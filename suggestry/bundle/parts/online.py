"""The release's `OnlineSettings`, as JSON."""

import json

import polars as pl
import pyarrow as pa

from suggestry.bundle.part import Contents, Part, Tables
from suggestry.bundle.parts.items import had_catalogue


def _build(contents: Contents) -> list[pl.DataFrame]:
    return [pl.DataFrame({"settings": contents.settings.model_dump_json()})]


def _from_format_1(old: Tables) -> Tables:
    settings = json.loads(old["online"]["settings"][0].as_py()) | {"only_listed": had_catalogue(old)}
    return {"online": pa.table({"settings": [json.dumps(settings)]})}


PART = Part(("online",), _build, erase=None, upgrade=_from_format_1)
