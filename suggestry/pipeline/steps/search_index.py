"""The filtered items -> the search index."""

from suggestry.artifacts.results import Inputs, Output
from suggestry.core.hashing import hash_frame
from suggestry.search.index import build_index, documents


def index(inputs: Inputs) -> Output:
    (items,) = map(inputs.read, inputs.results)
    searched = documents(items)
    return Output({"search.arrow": build_index(searched)}, {"items": searched.height}, {"search": hash_frame(searched)})
