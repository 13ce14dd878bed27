"""Items as vectors, for the models that compare one item with another."""

import numpy as np
from scipy import sparse

from suggestry.core.matrices.memos import once_each
from suggestry.core.matrices.products import POSTINGS, neighbours
from suggestry.core.matrices.rows import Matrix, first_in_rows, lengths, scaled, transposed, unit_rows
from suggestry.data.snapshot import Snapshot
from suggestry.models.facets import item_terms, lacks_content, tf_idf


def by_readers(snapshot: Snapshot) -> Matrix:
    """Each item as a vector of its readers. Heavy readers weigh less, and an item with few readers gets a short vector.

    An item keeps at most `POSTINGS` readers, which bounds the cost of a very popular one. All items sample in the same
    shuffled order, so that their samples overlap.
    """
    activity = lengths(snapshot.likes)
    active = np.flatnonzero(activity)
    shuffled = active[snapshot.user_ids.gather(active).hash().arg_sort().to_numpy()]
    readers = transposed(scaled(snapshot.likes[shuffled], activity[shuffled] ** -0.25))
    return unit_rows(first_in_rows(readers, POSTINGS), shrink=3)


@once_each
def nearest_by_readers_and_words(snapshot: Snapshot, count: int) -> Matrix:
    return neighbours(by_readers_and_words(snapshot), count)


def by_readers_and_words(snapshot: Snapshot) -> Matrix:
    if lacks_content(snapshot):
        return by_readers(snapshot)
    present, names = item_terms(snapshot)
    # Sharing a year or a source does not make two items similar.
    informative = np.flatnonzero(names["reason"].is_in(["word", "author"]))
    return unit_rows(sparse.hstack([by_readers(snapshot), tf_idf(present[:, informative])], "csr"))
