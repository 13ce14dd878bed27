"""The index of headlines, against a plain version."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from suggestry.search.likeness import TermIndex

HEADLINES = st.lists(st.lists(st.integers(0, 9), max_size=4, unique=True), min_size=2, max_size=12)


@given(HEADLINES, st.data())
def test_cosines_and_nearest_items_are_those_of_tf_idf(headlines, data):
    known = data.draw(st.integers(1, len(headlines)))
    present = np.array([[term in terms for term in range(10)] for terms in headlines])
    vectors = present * np.log((known + 2) / (present[:known].sum(axis=0) + 1))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    starts, codes = (
        np.cumsum([0, *map(len, headlines[:known])]),
        [term for terms in headlines[:known] for term in terms],
    )
    index = TermIndex(starts, np.array(codes, np.uint32), np.arange(known, dtype=np.int32))
    index.make_room(len(headlines))
    for item in range(known, len(headlines)):
        index.put(item, headlines[item])

    everything, profile = np.arange(len(headlines), dtype=np.int32), index.profile(np.array([1, 0], np.int32))
    total = vectors[0] + vectors[1]
    expected = np.column_stack([vectors @ vectors[1], vectors @ total / max(np.linalg.norm(total), 1e-9)])
    np.testing.assert_allclose(index.cosines(profile, everything), expected, atol=1e-5)
    assert set(index.nearest(profile, everything > 1, 20, 1_000)) == {
        item for item in everything[2:] if expected[item, 1]
    }
