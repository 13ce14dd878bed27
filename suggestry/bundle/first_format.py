"""What a release of format 1 does not record, as far as it can be told from what it does."""

import json

import numpy as np
import polars as pl
import pyarrow as pa

from suggestry.bundle.columns import ListColumn
from suggestry.data.listed import has_catalogue
from suggestry.data.opinions import NO_OPINION, opinion_of
from suggestry.data.tables import ITEMS
from suggestry.models.reasons import ABOUT_AN_ITEM
from suggestry.ranking.facts import item_facts


def upgraded(parts: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """The parts as they are now. An item is taken to be from the items table if anything is known of it."""
    items, readers = pl.DataFrame(parts["items"]).rename({"born": "appeared"}), parts["readers"]
    described = pl.any_horizontal(pl.col({*ITEMS.columns, "metadata"} - {"item_id", "hidden"}).is_not_null())
    read = items["item_id"].gather(ListColumn(readers["seen"]).values)
    only_listed = has_catalogue(items.filter(described | pl.col("hidden")), read)
    items = items.with_columns(listed=described | (not only_listed))

    liked = ListColumn(readers["liked"])
    opinions = np.where(liked.values, NO_OPINION, opinion_of("dismiss", None, None, None))
    settings = json.loads(parts["online"]["settings"][0].as_py())
    return parts | {
        "items": parts["items"]
        .rename_columns({"born": "appeared"})
        .append_column("listed", items["listed"].to_arrow()),
        "facts": item_facts(items.with_columns(recommendable=pl.DataFrame(parts["facts"])["recommendable"])).to_arrow(),
        "readers": readers.append_column("opinions", pa.LargeListArray.from_arrays(liked.offsets, opinions)),
        "reasons": pa.table({"why": pa.array(map(_as_data, parts["reasons"]["why"].to_pylist()), pa.large_string())}),
        "online": pa.table({"settings": [json.dumps(settings | {"only_listed": only_listed})]}),
    }


def _as_data(stored: str) -> str:
    """A reason had its whole sentence where it now has its evidence."""
    source, kind, sentence, item = json.loads(stored)
    if kind in ABOUT_AN_ITEM:
        return json.dumps([source, kind, None, item])
    if kind == "interest":
        return json.dumps([source, kind, sentence.partition("“")[2].removesuffix("”"), item])
    return json.dumps([source, "verbatim", sentence, item])
