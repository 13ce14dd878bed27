"""The filtered items -> the search index."""

import polars as pl

from suggestry.core.hashing import hash_frame, hash_value
from suggestry.search.index import build_index, documents
from suggestry.storage.artifacts.nodes import EMBEDDINGS, Node, filtered
from suggestry.storage.artifacts.results import Inputs, Output


def index(inputs: Inputs) -> Output:
    """Index the items. A site's own vectors are left out, since we cannot embed a query to match them."""
    searched = documents(inputs.read(Node(filtered("items"))))
    embedded = inputs.read(EMBEDDINGS) if EMBEDDINGS in inputs.results else pl.DataFrame()
    meaning = hash_value([hash_frame(searched), hash_frame(embedded)])
    return Output({"search.arrow": build_index(searched, embedded)}, {"items": searched.height}, {"search": meaning})
