"""The filtered items -> the search index."""

from suggestry.hashing import hash_frame
from suggestry.online.search import build_index, documents
from suggestry.pipeline.inputs import Inputs, Output


def index(inputs: Inputs) -> Output:
    (items,) = map(inputs.read, inputs.results)
    searched = documents(items)
    return Output({"search.arrow": build_index(searched)}, {"items": searched.height}, {"search": hash_frame(searched)})
