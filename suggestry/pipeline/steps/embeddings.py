"""The filtered items -> each one's embedding."""

import polars as pl

from suggestry.core.text import key_of
from suggestry.pipeline.progress import report
from suggestry.search.encoder import item_text, load_encoder
from suggestry.storage.artifacts.results import Inputs, Output, Result

_VECTORS = pl.Schema({"key": pl.UInt64(), "embedding": pl.List(pl.Float32)})
_AT_A_TIME = 4_096


def embed(inputs: Inputs, *, model: str, earlier: Result | None) -> Output:
    """A `key` stands for a model, its pooling and a text. Only those that the `earlier` result lacks are embedded."""
    (items,) = map(inputs.read, inputs.results)
    texts = pl.Series(list(map(item_text, items.select("title", "text").iter_rows(named=True))), dtype=pl.String)
    encoder = load_encoder(model)
    keys = pl.Series([key_of(f"{model}\n{encoder.pooling}\n{text}") for text in texts], dtype=pl.UInt64)
    rows = items.select("item_id", key=keys, text=texts).filter(pl.col("text") != "")
    known = [_VECTORS.to_frame()]
    if earlier and earlier.main.key in inputs.lake.keys():  # noqa: SIM118 (a lake is no dict)
        known.append(inputs.lake.read(earlier.main).select(_VECTORS.names()).unique("key"))
    new = rows.join(pl.concat(known), "key", "anti").unique("key").sort(pl.col("text").str.len_bytes(), "key")
    for start in range(0, new.height, _AT_A_TIME):
        report(f"Embedding items: {start:,} of {new.height:,} done")
        some = new.slice(start, _AT_A_TIME)
        known.append(some.select("key", embedding=encoder.embed(some["text"].to_list())).cast(_VECTORS))
    found = rows.drop("text").join(pl.concat(known), "key", maintain_order="left")
    return Output({"embeddings.arrow": found}, {"embedded": new.height})
