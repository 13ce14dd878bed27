"""What a release of format 1 does not record, as far as it can be told from what it does."""

import json

import numpy as np
import polars as pl
import pyarrow as pa

from suggestry.data.listed import has_catalogue
from suggestry.data.opinions import NO_OPINION, opinion_of
from suggestry.data.tables import ITEMS
from suggestry.ranking.facts import item_facts
from suggestry.releases.columns import Lists


def upgraded(parts: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """The parts as they are now. An item is taken to be from the items table if anything is known of it."""
    items, readers = pl.DataFrame(parts["items"]), parts["readers"]
    described = pl.any_horizontal(pl.col({*ITEMS.columns, "metadata"} - {"item_id", "hidden"}).is_not_null())
    read = items["item_id"].gather(Lists(readers["seen"]).values)
    only_listed = has_catalogue(items.filter(described | pl.col("hidden")), read)
    items = items.with_columns(listed=described | (not only_listed))

    liked = Lists(readers["liked"])
    opinions = np.where(liked.values, NO_OPINION, opinion_of("dismiss", None, None, None))
    settings = json.loads(parts["online"]["settings"][0].as_py())
    return parts | {
        "items": parts["items"].append_column("listed", items["listed"].to_arrow()),
        "facts": item_facts(items.with_columns(recommendable=pl.DataFrame(parts["facts"])["recommendable"])).to_arrow(),
        "readers": readers.append_column("opinions", pa.LargeListArray.from_arrays(liked.offsets, opinions)),
        "online": pa.table({"settings": [json.dumps(settings | {"only_listed": only_listed})]}),
    }
